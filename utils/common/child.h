/* The command that `everprof record` or `stat` runs. It is forked first and held, so that sampling
 * can be set up before its first instruction. */
#pragma once

#include <signal.h>

#include "libbase/error.h"

struct child {
	int pid;   /* 0 if there is none */
	int ended; /* the child's pid once it has exited, until it is reaped */
	int gate;
	bool is_traced;
};

/* Finds the program on PATH and forks. On an error, `code` is set as a shell would set it, to 126
 * or 127. `mask` is the signal mask that the command should have. */
MUST_USE struct error *child_prepare(char **argv, const sigset_t *mask, struct child *out,
				     int *code);
/* Lets the held child run one stage further. The first call stops it just after exec. The second
 * stops it at its entry point, when its libraries are loaded. */
MUST_USE struct error *child_advance(struct child *child, int *code);
void child_start(struct child *child);
/* Returns true if the child has exited, and sets `code` as a shell would. */
bool child_has_ended(struct child *child, int *code);
/* Reaps a child that has exited, and terminates one that was never started. */
void child_abandon(struct child *child);
