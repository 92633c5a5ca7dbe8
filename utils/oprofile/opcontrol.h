/* opcontrol's two halves: what its options set, and what they do. */
#pragma once

#include "utils/oprofile/daemonrc.h"

/* In the order in which they are carried out. */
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
	struct daemonrc in_use; /* by the daemon, if it runs */
	struct daemonrc wanted;
	char *directory; /* of the sessions */
	struct texts notes;
};

bool control_finds_daemon(const char *directory);
MUST_USE struct error *control_carry_out(struct control *control);
