/* What `record` and `stat` watch, and when that is over: a command until it ends; or a running
 * process, or neither, until it ends, the time is up or the user interrupts. */
#pragma once

#include <poll.h>

#include "events/event.h"
#include "libcli/options.h"
#include "utils/common/child.h"

#define WORKLOAD_SLOTS 2

struct workload {
	/* Given. Afterwards, `pid` is that of the process or the command. */
	uint64_t pid;
	int64_t duration;
	struct texts words;

	struct child child;
	int64_t end;
	int code; /* the command's exit code */
};

#define WORKLOAD_INIT            \
	{                        \
		.child.gate = -1 \
	}

cli_setter workload_set_pid;
/* --pid and --duration */
extern const struct cli_option workload_options[];

/* Forks and holds the command, or checks the process. Fills WORKLOAD_SLOTS of `fds`, to be polled.
 */
MUST_USE struct error *workload_prepare(struct workload *workload, struct pollfd *fds);
/* Gives breakpoints the addresses of its symbols. A command is loaded for that. */
MUST_USE struct error *workload_find_symbols(struct workload *workload, struct event *events,
					     size_t count, struct texts *notes);
void workload_start(struct workload *workload);
bool workload_is_over(struct workload *workload, const struct pollfd *fds);
void workload_release(struct workload *workload);
