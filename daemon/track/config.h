/* What a tracker keeps of each sample, and how it asks about files and cgroups. */
#pragma once

#include "daemon/proc/kernel_map.h"

struct languages;
struct namer;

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

	struct languages *languages; /* borrowed, or NULL */
	struct namer *namer;	     /* likewise */
	bool reads_proc;	     /* the caller answers tracker_take_rescans() */
	uint64_t off_cpu_period;     /* the time that one off-cpu sample stands for */
	uint32_t polled_event;	     /* the position of the event that sightings count for */
	void *context;
	/* Called at a file's first sample, to have its content looked up. It may return NULL. */
	const struct file_lookup *(*identify)(void *context, struct mapped_file *file);
	/* Returns false while an identified file's unwind table is being made. After that it sets
	 * `out` to the table, which lives as long as the file, or to NULL. */
	bool (*table_of)(void *context, struct mapped_file *file, const struct unwind_table **out);
	/* The path of a cgroup, or NULL; borrowed until the next call. */
	const char *(*cgroup_path)(void *context, uint64_t id, uint32_t pid);
};
