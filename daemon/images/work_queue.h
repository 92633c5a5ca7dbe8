/* A queue of jobs that may block for ever, as on a hung file system. One thread serves it while
 * that thread makes progress; another joins when it does not. Threads leave when there is no work.
 */
#pragma once

#include "libbase/util.h"

struct work_queue_config {
	void *context;
	/* `own` is zeroed memory of `own_size` bytes that belongs to the calling thread. */
	void (*run)(void *context, void *own, void *job);
	void (*leave)(void *own);
	size_t own_size;
	int64_t stall; /* how long a job may keep the next one waiting */
	unsigned max_threads;
};

struct work_queue;

NOT_NULL struct work_queue *work_queue_new(const struct work_queue_config *config);
/* The job waits for the next kick, so that a batch costs one wake-up. */
void work_queue_push(struct work_queue *work_queue, void *job);
/* Call after pushing, and now and then while jobs wait. */
void work_queue_kick(struct work_queue *work_queue);
size_t work_queue_backlog(struct work_queue *work_queue);
/* Waits for the jobs, but not for one that was waited for in vain before. Tells whether there were
 * any, and they are done. */
bool work_queue_await(struct work_queue *work_queue, int64_t timeout);
/* Runs the remaining jobs and frees the lane. Gives false, freeing nothing, if a thread is stuck:
 * what its job uses must then stay too. */
bool work_queue_close(struct work_queue *work_queue);
