/* Records in time order go in; counts by context, caller, file and offset come out. It touches
 * neither the kernel nor a clock itself, so a replay takes the same path as live rings. Use from
 * one thread. */
#pragma once

#include "daemon/proc/kernel_map.h"
#include "daemon/proc/processes.h"

struct tracker_config {
	bool separate_threads, separate_cpus;
	/* Only the processes that were adopted or expected count, with their descendants. */
	bool family_only;
	/* In a pid namespace, pid 0 is any process outside it, not the idle task. */
	bool pid_0_is_foreign;
	struct kernel_map *kernel; /* borrowed; without one, all kernel code is the kernel's own */

	/* For a recording: borrowed, and all that is known of the kernel's addresses. */
	struct address_space *recorded_kernel;
	bool keeps_timeline, keeps_registers;

	size_t deferred_memory;	 /* for stacks whose unwind tables are not ready */
	uint64_t off_cpu_period; /* the time that a sample of off-cpu stands for
				  */
	void *context;
	/* Is called at a file's first sample, to have its content looked up. It may return NULL. */
	const struct file_lookup *(*identify)(void *context, struct mapped_file *file);
	/* Gives false while an identified file's unwind table is being made; then the table, which
	 * lives as long as the file, or NULL. */
	bool (*table_of)(void *context, struct mapped_file *file, const struct unwind_table **out);
	/* The path of a cgroup, or NULL; borrowed until the next call. */
	const char *(*cgroup_path)(void *context, uint64_t id, uint32_t pid);
};

struct tracker;

NOT_NULL struct tracker *tracker_new(const struct tracker_config *config,
				     struct aggregator *aggregator);
void tracker_free(struct tracker *tracker); /* accepts NULL */
void tracker_feed(struct tracker *tracker, const struct record *record);

/* This process joins the family when it calls exec, or is adopted. */
void tracker_expect(struct tracker *tracker, uint32_t pid);
void tracker_adopt(struct tracker *tracker, const struct procfs_process *seen);
/* For a process that turned out to have gone without a record. */
void tracker_forget(struct tracker *tracker, uint32_t pid);
void tracker_list_pids(const struct tracker *tracker, struct pids *out);
/* Moves out the processes whose samples fell outside their known mappings. Each is named less
 * often every time. */
void tracker_take_rescans(struct tracker *tracker, struct pids *out);
/* Before the slice ends: counts the samples that still wait to learn their application, and the
 * time of the threads that are off their CPU. */
void tracker_settle(struct tracker *tracker, int64_t now);
/* Counts the samples whose tables have become ready, in the slices to which they belong. Gives how
 * full their room still is, from 0 to 1. */
double tracker_retry(struct tracker *tracker, int64_t now);
/* For when their returns will not be reported. */
void tracker_forget_offcpu(struct tracker *tracker);
/* Between slices, with no sample waiting. */
void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config);
/* Has every file identified again at its next sample. */
void tracker_renew_files(struct tracker *tracker);
