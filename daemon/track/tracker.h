/* Records in time order go in; counts by context, caller, file and offset come out. It touches
 * neither the kernel nor a clock itself, so a replay takes the same path as live rings. Use from
 * one thread. */
#pragma once

#include "daemon/proc/processes.h"
#include "daemon/track/aggregator.h"
#include "daemon/track/config.h"

struct tracker;

NOT_NULL struct tracker *tracker_new(const struct tracker_config *config,
				     struct aggregator *aggregator);
void tracker_free(struct tracker *tracker); /* accepts NULL */
void tracker_feed(struct tracker *tracker, const struct record *record);

/* This process joins the family when it calls exec, or is adopted. */
void tracker_expect(struct tracker *tracker, uint32_t pid);
void tracker_adopt(struct tracker *tracker, const struct procfs_process *seen);
/* Call for a process that turned out to have exited without a record. */
void tracker_forget(struct tracker *tracker, uint32_t pid);
/* Whether the mappings of some process were ever dropped for want of memory. */
bool tracker_has_dropped_mappings(const struct tracker *tracker);
void tracker_list_pids(const struct tracker *tracker, struct pids *out);
/* Moves out the processes whose samples fell outside their known mappings. A process that keeps
 * doing so is listed less and less often. */
void tracker_take_rescans(struct tracker *tracker, struct pids *out);
/* Counts the time of the threads that are off their CPU. Call before the slice ends. */
void tracker_settle(struct tracker *tracker, int64_t now);
/* Counts the deferred samples whose tables have become ready, in the slices to which they belong.
 * Returns how full the memory for deferred stacks still is, from 0 to 1. */
double tracker_retry(struct tracker *tracker, int64_t now);
/* Forgets the threads that are off their CPU. Call when their return will not be reported. */
void tracker_forget_offcpu(struct tracker *tracker);
/* Call between slices, with no sample waiting. */
void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config);
/* Has every file identified again at its next sample. */
void tracker_renew_files(struct tracker *tracker);
