/* Feeds a tracker from the live machine: with the kernel's records, and from /proc for what they
 * leave out. Use from one thread, and do not move the struct. */
#pragma once

#include "daemon/collect/strip_frames.h"
#include "daemon/config/target.h"
#include "daemon/images/cache.h"
#include "daemon/proc/kernel_map.h"
#include "daemon/track/tracker.h"

struct feed {
	/* Set by the caller, and borrowed. */
	struct target *target;
	struct image_cache *image_cache;

	const char *event_names[MAX_EVENTS];
	struct strip_frames strip_frames;
	struct symtab interrupt_entries;
	struct aggregator aggregator;
	struct tracker *tracker;
	struct kernel_map *kernel_map;
	int64_t mapped_at;  /* the time of the last mapping record */
	uint64_t processes; /* how many processes were started */
	bool saw_cgroup;    /* a cgroup was created since the owner cleared this */
};

/* Starts with the processes that exist. */
void feed_start(struct feed *feed);
/* Applies the target's new settings. Call between slices. `now` is the time up to which records
 * were fed. Returns the time from which mapping records must be applied. */
int64_t feed_change(struct feed *feed, const struct settings *before, int64_t now);
/* Reads the target's processes from /proc. Returns the time from which mapping records must be
 * applied. */
int64_t feed_read_processes(struct feed *feed);
/* Rereads the processes whose samples fell outside their known mappings. */
void feed_rescan_processes(struct feed *feed);
struct record_sink feed_sink(struct feed *feed);
void feed_release(struct feed *feed);
