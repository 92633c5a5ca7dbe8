/* Records in time order go in; counts by context, caller, file and offset come out. It touches
 * neither the kernel nor a clock itself, so a replay takes the same path as live rings. Use from
 * one thread. */
#pragma once

#include "daemon/count/aggregator.h"
#include "daemon/proc/processes.h"
#include "daemon/track/config.h"

/* How many samples are waiting for unwind tables or for /proc. */
enum tracker_backlog {
	BACKLOG_NONE,
	BACKLOG_SMALL,
	BACKLOG_URGENT,
};

struct tracker;

NOT_NULL struct tracker *tracker_new(const struct tracker_config *config,
				     struct aggregator *aggregator);
void tracker_free(struct tracker *tracker); /* accepts NULL */
void tracker_feed(struct tracker *tracker, const struct record *record);
/* Counts the samples that still point into their rings. */
void tracker_end_round(struct tracker *tracker);
/* Sets how many more threads unwind those samples. */
void tracker_share_unwinding(struct tracker *tracker, unsigned helpers);

/* This process joins the family when it calls exec, or is adopted. */
void tracker_expect(struct tracker *tracker, uint32_t pid);
/* Has a process read from /proc, because records of it from before `now` may be missing. */
void tracker_distrust(struct tracker *tracker, uint32_t pid, int64_t now);
/* Moves out the processes that must be read from /proc. Their records are held back until then. A
 * process whose samples keep falling outside its known mappings is listed less and less often. */
void tracker_take_rescans(struct tracker *tracker, struct pids *out);
/* Gives the result for one of those processes. */
void tracker_adopt(struct tracker *tracker, const struct procfs_process *seen, bool exists);
/* Whether the mappings of some process were ever dropped for want of memory. */
bool tracker_has_dropped_mappings(const struct tracker *tracker);
const struct processes *tracker_processes(const struct tracker *tracker);
void tracker_list_pids(const struct tracker *tracker, struct pids *out);
/* Counts the time of the threads that are off their CPU. Call before the slice ends. */
void tracker_settle(struct tracker *tracker, int64_t now);
/* Counts the samples whose tables have become ready, and those that have waited for too long, in
 * the slices to which they belong. */
enum tracker_backlog tracker_retry(struct tracker *tracker, int64_t now);
/* Forgets the threads that are off their CPU. Call when their return will not be reported. */
void tracker_forget_offcpu(struct tracker *tracker);
/* Call between slices, with no sample waiting. */
void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config);
/* Has every file identified again at its next sample. */
void tracker_renew_files(struct tracker *tracker);
