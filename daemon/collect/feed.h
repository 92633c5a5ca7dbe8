/* Feeds a tracker from the live machine: with the kernel's records, and from /proc for what they
 * leave out. Use from one thread, and do not move the struct. */
#pragma once

#include "daemon/collect/strip_frames.h"
#include "daemon/config/target.h"
#include "daemon/images/cache.h"
#include "daemon/proc/kernel_map.h"
#include "daemon/proc/reader.h"
#include "daemon/track/language.h"
#include "daemon/track/tracker.h"
#include "daemon/waits/waiting.h"

/* The kernel's functions by which samples are filtered. All zeroes is none. */
struct kernel_functions {
	struct strip_frames strip_frames;
	struct symtab interrupt_entries;
};

struct feed {
	/* Set by the caller, and borrowed. */
	struct target *target;
	struct image_cache *image_cache;
	struct languages *languages;
	struct namer *namer;
	struct waiting waiting;

	const char *event_names[MAX_EVENTS];
	struct kernel_functions functions;
	struct proc_reader *reader;
	struct aggregator aggregator;
	struct tracker *tracker;
	struct kernel_map *kernel_map;
	int64_t mapped_at;  /* the time of the last mapping record */
	uint64_t processes; /* how many processes were started */
	int64_t sampled_at; /* the time of the last sample of a process */
	bool saw_cgroup;    /* a cgroup was created since the owner cleared this */
};

/* Loads those that the target's events need, which takes a while. Any thread may call it. */
void kernel_functions_load(const struct target *target, struct kernel_functions *out);
void kernel_functions_release(struct kernel_functions *functions);

/* Starts to read the processes that exist. `wakeup` is an eventfd, which is signalled when
 * feed_exchange_readings() should be called. */
void feed_start(struct feed *feed, int wakeup);
/* Applies the target's new settings. Call between slices. `now` is the time up to which records
 * were fed. Returns the time from which mapping records must be applied. */
int64_t feed_change(struct feed *feed, const struct settings *before, int64_t now);
/* Starts to read the target's processes from /proc. Returns the time from which mapping records
 * must be applied. */
int64_t feed_read_processes(struct feed *feed);
/* Asks for the readings of /proc that the tracker needs, and gives it those that are finished.
 * Returns how many it gave. Never blocks. */
size_t feed_exchange_readings(struct feed *feed);
/* Feeds the records of the rings and of the polls, in order, up to `horizon`. */
void feed_drain(struct feed *feed, struct sampler *sampler, int64_t horizon);
/* Returns false if a thread is stuck. */
bool feed_release(struct feed *feed);
