/* What a program tells its user apart from results: on stderr, or in the system log. */
#pragma once

#include "libbase/error.h"

enum exit_code {
	EXIT_USAGE = 2,
	EXIT_NOT_RUNNING = 3,
};

/* From now on, messages go to the system log. */
void say_to_syslog(void);
PRINTF(1) void say(const char *format, ...);
/* Says each note as a warning, and empties the list. */
void say_notes(struct texts *notes);
/* Says the cause and the remedy, frees the error, and gives the exit code for it: 0 for NULL. */
int say_error(struct error *err);
