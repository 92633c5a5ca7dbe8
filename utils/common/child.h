/* The command that `everprof record` or `stat` runs. It is forked first and held, so that sampling
 * can be set up before its first instruction. */
#pragma once

#include <signal.h>

#include "libbase/error.h"

struct child {
	int pid;   /* 0 if there is none */
	int ended; /* its pid from then on */
	int gate;
	bool is_traced;
};

/* Finds the program on PATH and forks. On an error, `code` is the shell's for it: 126 or 127.
 * `mask` is the signal mask that the command should have. */
MUST_USE struct error *child_prepare(char **argv, const sigset_t *mask, struct child *out,
				     int *code);
/* Instead of holding it before exec, holds it once its program is loaded; and when called again,
 * once its libraries are. */
MUST_USE struct error *child_advance(struct child *child, int *code);
void child_start(struct child *child);
/* Gives true, and the exit code as a shell would, once it has ended. */
bool child_has_ended(struct child *child, int *code);
/* Reaps a child that has ended, and ends one that was never started. */
void child_abandon(struct child *child);
