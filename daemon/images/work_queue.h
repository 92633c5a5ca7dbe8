/* A queue of jobs that may block for ever, as on a hung file system. One thread serves it while
 * that thread makes progress; another joins when it does not. Threads leave when there is no work.
 */
#pragma once

#include "libbase/util.h"

struct lane_config {
	void *context;
	/* `own` is zeroed memory of `own_size` bytes that belongs to the calling thread. */
	void (*run)(void *context, void *own, void *job);
	void (*leave)(void *own);
	size_t own_size;
	int64_t stall; /* how long a job may keep the next one waiting */
	unsigned most_threads;
};

struct lane;

NOT_NULL struct lane *lane_new(const struct lane_config *config);
/* The job waits for the next kick, so that a batch costs one wake-up. */
void lane_push(struct lane *lane, void *job);
/* Call after pushing, and now and then while jobs wait. */
void lane_kick(struct lane *lane);
size_t lane_backlog(struct lane *lane);
/* Waits for the jobs, but not for one that was waited for in vain before. Tells whether there were
 * any, and they are done. */
bool lane_await(struct lane *lane, int64_t patience);
/* Runs the remaining jobs and frees the lane. Gives false, freeing nothing, if a thread is stuck:
 * what its job uses must then stay too. */
bool lane_close(struct lane *lane);
