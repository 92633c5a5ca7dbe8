/* What `record` and `stat` watch, and when they stop. A command is watched until it exits. Without
 * a command, watching stops when the process given by --pid exits, the duration is up or the user
 * interrupts. */
#pragma once

#include <poll.h>

#include "events/event.h"
#include "libcli/options.h"
#include "utils/common/child.h"

#define WORKLOAD_SLOTS 2

struct workload {
	/* Set by the caller. workload_prepare() then sets `pid` to that of the process or the
	 * command. */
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
/* Resolves the breakpoints' symbols to addresses in the workload. A command is loaded first if
 * necessary. */
MUST_USE struct error *workload_find_symbols(struct workload *workload, struct event *events,
					     size_t count, struct texts *notes);
void workload_start(struct workload *workload);
bool workload_is_over(struct workload *workload, const struct pollfd *fds);
void workload_release(struct workload *workload);
