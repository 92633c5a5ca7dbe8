/* Messages to the user, other than results. They go to stderr or to the system log. */
#pragma once

#include "libbase/error.h"

enum exit_code {
	EXIT_USAGE = 2,
	EXIT_NOT_RUNNING = 3,
};

/* From now on, messages go to the system log. */
void say_to_syslog(void);
PRINTF(1) void say(const char *format, ...);
/* Prints each note as a warning, and empties the list. */
void say_notes(struct texts *notes);
/* Prints the cause and the remedy, frees the error, and returns the exit code: 0 for NULL. */
int say_error(struct error *err);
