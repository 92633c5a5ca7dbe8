/* Feeds a tracker from the live machine: the kernel's records, and /proc for what they leave out.
 * Use from one thread, and do not move it. */
#pragma once

#include "daemon/config/target.h"
#include "daemon/images/cache.h"
#include "daemon/proc/kernel_map.h"
#include "daemon/track/strip_frames.h"
#include "daemon/track/tracker.h"

struct feed {
	/* Given, and borrowed. */
	struct target *target;
	struct image_cache *image_cache;

	const char *event_names[MAX_EVENTS];
	struct strip_frames strip_frames;
	struct symtab interrupt_entries;
	struct aggregator aggregator;
	struct tracker *tracker;
	struct kernel_map *kernel_map;
	int64_t mapped_at;  /* the last mapping record */
	uint64_t processes; /* that were started */
	bool saw_cgroup;    /* a new one, since the owner cleared this */
};

/* Starts with the processes that exist. */
void feed_start(struct feed *feed);
/* Follows a change of the scope, between slices. `now` is how far it was fed. Gives the time from
 * which mapping records apply on top. */
int64_t feed_change(struct feed *feed, const struct settings *before, int64_t now);
/* Reads every process that matters from /proc, and gives the same. */
int64_t feed_read_processes(struct feed *feed);
/* Reads those whose samples fell outside their known mappings. */
void feed_rescan_processes(struct feed *feed);
struct record_sink feed_sink(struct feed *feed);
void feed_release(struct feed *feed);
