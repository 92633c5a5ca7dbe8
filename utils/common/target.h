/* What `record` and `stat` watch, and when that is over: a command until it ends; or a running
 * process, or neither, until it ends, the time is up or the user interrupts. */
#pragma once

#include <poll.h>

#include "events/event.h"
#include "libcli/options.h"
#include "utils/common/workload.h"

#define SUBJECT_SLOTS 2

struct subject {
	/* Given. Afterwards, `pid` is that of the process or the command. */
	uint64_t pid;
	int64_t duration;
	struct texts words;

	struct child child;
	int64_t end;
	int code; /* the command's exit code */
};

#define SUBJECT_INIT             \
	{                        \
		.child.gate = -1 \
	}

cli_setter subject_set_pid;
/* --pid and --duration */
extern const struct cli_option subject_options[];

/* Forks and holds the command, or checks the process. Fills SUBJECT_SLOTS of `fds`, to be polled.
 */
MUST_USE struct error *subject_prepare(struct subject *subject, struct pollfd *fds);
/* Gives breakpoints the addresses of its symbols. A command is loaded for that. */
MUST_USE struct error *subject_find_symbols(struct subject *subject, struct event *events,
					    size_t count, struct texts *notes);
void subject_start(struct subject *subject);
bool subject_is_over(struct subject *subject, const struct pollfd *fds);
void subject_release(struct subject *subject);
