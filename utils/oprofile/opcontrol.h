/* opcontrol manages a daemon and its sessions. opcontrol.c parses the options into a struct
 * control, and actions.c carries it out. */
#pragma once

#include "utils/oprofile/daemonrc.h"

/* The actions, in the order in which they are carried out. */
enum control_action {
	DO_DUMP,
	DO_STOP,
	DO_SAVE,
	DO_SHUTDOWN,
	DO_RESET,
	DO_START_DAEMON,
	DO_START,
	DO_STATUS,
	CONTROL_ACTIONS
};

struct control {
	bool actions[CONTROL_ACTIONS];
	const char *saved_name;
	struct daemonrc in_use; /* the settings of the running daemon, if any */
	struct daemonrc wanted;
	char *directory; /* the session directory */
	struct texts notes;
};

bool control_finds_daemon(const char *directory);
MUST_USE struct error *control_carry_out(struct control *control);
