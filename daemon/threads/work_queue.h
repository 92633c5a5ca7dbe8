/* A queue of jobs, with the threads that run them. Every thread of the daemon but the first belongs
 * to one of these. One thread serves a queue while that thread makes progress. A job may block for
 * ever, as on a hung file system; another thread then joins, up to `max_threads`. */
#pragma once

#include "libbase/error.h"

struct work_queue_config {
	void *context;
	/* `own` is zeroed memory of `own_size` bytes that belongs to the calling thread. */
	void (*run)(void *context, void *own, void *job);
	/* Releases what `own` holds, soon after the work has run out. More jobs may follow. */
	void (*leave)(void *own);
	size_t own_size;
	int64_t stall; /* how long a job may keep the next one waiting */
	unsigned max_threads;
	unsigned
		max_per_device; /* threads, so that a hung file system leaves some for the others */
};

/* What a job may hang on. Jobs for one file take turns. Each member is 0 for none. */
struct work_key {
	uint64_t file, device;
};

struct work_queue;

/* Its threads start when there are jobs, and leave when there are none. */
NOT_NULL struct work_queue *work_queue_new(const struct work_queue_config *config);
/* Makes a queue with a single thread, which starts now and stays until the queue is closed. Its
 * jobs run in order. `run` gets no memory of its own. */
MUST_USE struct error *work_queue_new_serial(void (*run)(void *context, void *own, void *job),
					     void *context, struct work_queue **out);
/* The job waits for the next kick, so that a batch costs one wake-up. */
void work_queue_push(struct work_queue *queue, void *job);
void work_queue_push_for(struct work_queue *queue, void *job, struct work_key key);
/* Whether a job with this key would wait behind jobs that have run for longer than `timeout`. */
bool work_queue_is_hung(struct work_queue *queue, struct work_key key, int64_t timeout);
/* Call after pushing, and now and then while jobs wait. */
void work_queue_kick(struct work_queue *queue);
size_t work_queue_backlog(struct work_queue *queue);
/* Waits for the jobs. The timeout counts from the start of the latest running job, so a stuck job
 * is not waited for twice. */
void work_queue_await(struct work_queue *queue, int64_t timeout);
/* Waits for all the jobs. Returns false if they take longer than `timeout`. */
bool work_queue_drain_for(struct work_queue *queue, int64_t timeout);
/* Waits for all the jobs, however long they take. */
void work_queue_drain(struct work_queue *queue);
/* Runs the remaining jobs and frees the queue. Returns false, and frees nothing, if a thread is
 * stuck. The caller must then not free what its job uses. */
bool work_queue_close(struct work_queue *queue);
