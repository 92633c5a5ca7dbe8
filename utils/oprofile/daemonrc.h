/* opcontrol's settings, as shell assignments in $HOME/.oprofile. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

/* Alternating names and values. A zeroed struct holds the defaults. */
struct daemonrc {
	struct texts pairs;
};

enum daemonrc_file {
	RC_IN_USE,
	RC_WAITING, /* for the daemon's next start */
};

/* Leaves `rc` unchanged if the file does not exist. */
MUST_USE struct error *daemonrc_read(enum daemonrc_file which, struct daemonrc *rc);
/* Writing RC_IN_USE also deletes the RC_WAITING file. */
MUST_USE struct error *daemonrc_write(enum daemonrc_file which, const struct daemonrc *rc);
/* Returns "" if the name is not set. */
const char *daemonrc_get(const struct daemonrc *rc, const char *name);
bool daemonrc_is_on(const struct daemonrc *rc, const char *name);
void daemonrc_set(struct daemonrc *rc, const char *name, const char *value);
void daemonrc_get_events(const struct daemonrc *rc, struct texts *out);
void daemonrc_set_events(struct daemonrc *rc, const struct texts *events);
void daemonrc_release(struct daemonrc *rc);
