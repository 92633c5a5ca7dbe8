/* opcontrol's settings, as shell assignments in $HOME/.oprofile. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

/* Names and values in turn. All zeroes has the defaults. */
struct daemonrc {
	struct texts pairs;
};

enum daemonrc_file {
	RC_IN_USE,
	RC_WAITING, /* for the daemon's next start */
};

/* A missing file leaves it as it is. */
MUST_USE struct error *daemonrc_read(enum daemonrc_file which, struct daemonrc *rc);
/* Writing those in use deletes any that wait. */
MUST_USE struct error *daemonrc_write(enum daemonrc_file which, const struct daemonrc *rc);
/* Empty if it is not set. */
const char *daemonrc_get(const struct daemonrc *rc, const char *name);
bool daemonrc_is_on(const struct daemonrc *rc, const char *name);
void daemonrc_set(struct daemonrc *rc, const char *name, const char *value);
void daemonrc_get_events(const struct daemonrc *rc, struct texts *out);
void daemonrc_set_events(struct daemonrc *rc, const struct texts *events);
void daemonrc_release(struct daemonrc *rc);
