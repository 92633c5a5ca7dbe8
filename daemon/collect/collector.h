/* Live collection, from the kernel's rings to the database. The daemon and `everprof record` each
 * run one in their event loop. Use from one thread. */
#pragma once

#include <poll.h>

#include "daemon/collect/feed.h"
#include "daemon/collect/limit_reached.h"
#include "daemon/collect/poll.h"
#include "daemon/config/target.h"
#include "daemon/store/writer_thread.h"

struct collector_status {
	const struct target *target;
	size_t cpus;
	uint32_t run;
	uint64_t lost; /* samples that found a ring full, up to the last slice */
	uint64_t lost_mapping_records;
	uint64_t throttled, skipped;
	uint64_t cpu_changes;	  /* how often CPUs went offline, came online or were suspended */
	uint64_t processes;	  /* how many processes were started */
	const uint64_t *counters; /* summed over the slices so far */
	bool is_shedding;	  /* the sampler is dropping stacks */
	unsigned divisor;	  /* the throttle divides the sampling rate by this */
	bool is_throttled;	  /* by --max-cpu or --max-memory */
	struct limit_reached last_limit;
	bool polls_waits;
	int64_t poll_interval;
	size_t hung_processes;	     /* in whose memory a poll got stuck */
	const char *waiting_problem; /* or NULL */
	bool is_paused;
	bool orphaned; /* the database was deleted */
	struct writer_thread_status writer_thread;
};

/* New settings for a daemon. Set what the caller sets in `target`, and leave the rest zero. */
struct collector_change {
	struct target target;
	struct sampler *sampler;
	struct kernel_functions functions;
	struct waiting waiting;
};

#define COLLECTOR_SLOTS WAKEUP_SLOTS

struct collector;

/* Returns with sampling on. If sampling fails, the database is not touched. `target` is
 * borrowed. */
MUST_USE struct error *collector_open(const char *database, struct target *target,
				      struct texts *notes, struct collector **out);
/* Collects until one of the descriptors is ready, or there are notes. The first COLLECTOR_SLOTS
 * entries of `fds` belong to the collector; initialise them to zero. */
void collector_run(struct collector *collector, struct pollfd *fds, size_t count,
		   struct texts *notes);
/* Ends the slice now, and names it `mark` unless that is empty. The completion is called once the
 * slice is durable. */
void collector_flush(struct collector *collector, const char *mark, struct completion completion);
/* Stops sampling, or starts it again. Processes are still followed. */
void collector_pause(struct collector *collector, bool pauses);
/* Does the slow part of a change of settings, while sampling goes on. Any thread may call it. After
 * an error, the old settings stay in force. */
MUST_USE struct error *collector_prepare_change(const struct collector *collector,
						struct collector_change *change,
						struct texts *notes);
/* Switches to the new settings, without a gap in sampling, and leaves the old ones in `change`. */
void collector_apply_change(struct collector *collector, struct collector_change *change);
/* This is slow too, and any thread may call it. */
void collector_change_release(struct collector_change *change);
/* Deletes all samples so far, while sampling goes on. The completion is called when they are gone.
 */
void collector_reset(struct collector *collector, struct completion completion);
struct collector_status collector_status(struct collector *collector);
/* The texts last until the collector next runs. */
void collector_list_runtimes(const struct collector *collector, struct runtime_statuses *out);
/* The database's directory, borrowed. */
int collector_directory(const struct collector *collector);
/* Stops sampling, and stores and seals everything. Only collector_free() may follow. */
MUST_USE struct error *collector_finish(struct collector *collector, struct collector_status *last,
					struct texts *notes);
/* Releases the database's lock. Accepts NULL. Returns false if a thread is stuck, which may keep
 * the process from ending. `is_in_use` says that one of the caller's threads is. */
bool collector_free(struct collector *collector, bool is_in_use);
