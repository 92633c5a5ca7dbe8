#include "daemon/images/work_queue.h"

#include <pthread.h>

#include "libbase/clock.h"

#define IDLE_LIFE (10 * SECOND)
#define CLOSING_TIMEOUT (2 * SECOND)

struct work_queue {
	struct work_queue_config config;
	pthread_mutex_t lock;
	pthread_cond_t work, left, done;
	VEC(void *) jobs;
	size_t next;
	unsigned threads, idle, busy;
	int64_t last_start;
	bool closing;
};

struct work_queue *work_queue_new(const struct work_queue_config *config)
{
	struct work_queue *work_queue = ecalloc(1, sizeof(*work_queue));

	work_queue->config = *config;
	pthread_mutex_init(&work_queue->lock, NULL);
	pthread_cond_init(&work_queue->work, NULL);
	pthread_cond_init(&work_queue->left, NULL);
	pthread_cond_init(&work_queue->done, NULL);
	return work_queue;
}

/* With the lock held. Gives NULL when the thread should leave. */
static void *await_job(struct work_queue *work_queue)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + IDLE_LIFE);
	int timed_out = 0;

	work_queue->idle++;
	while (work_queue->next == work_queue->jobs.len && !work_queue->closing && !timed_out)
		timed_out = pthread_cond_clockwait(&work_queue->work, &work_queue->lock,
						   CLOCK_MONOTONIC, &deadline);
	work_queue->idle--;
	if (work_queue->next == work_queue->jobs.len)
		return NULL;
	void *job = work_queue->jobs.at[work_queue->next++];

	if (work_queue->next * 2 >= work_queue->jobs.len) {
		work_queue->jobs.len -= work_queue->next;
		memmove(work_queue->jobs.at, work_queue->jobs.at + work_queue->next,
			work_queue->jobs.len * sizeof(job));
		work_queue->next = 0;
	}
	work_queue->last_start = clock_monotonic();
	return job;
}

static void *serve(void *argument)
{
	struct work_queue *work_queue = argument;
	void *own = ecalloc(1, MAX(work_queue->config.own_size, 1));

	pthread_mutex_lock(&work_queue->lock);
	for (void *job; (job = await_job(work_queue));) {
		work_queue->busy++;
		pthread_mutex_unlock(&work_queue->lock);
		work_queue->config.run(work_queue->config.context, own, job);
		pthread_mutex_lock(&work_queue->lock);
		work_queue->busy--;
		pthread_cond_broadcast(&work_queue->done);
	}
	pthread_mutex_unlock(&work_queue->lock);
	if (work_queue->config.leave)
		work_queue->config.leave(own);
	free(own);
	pthread_mutex_lock(&work_queue->lock);
	work_queue->threads--;
	pthread_cond_signal(&work_queue->left);
	pthread_mutex_unlock(&work_queue->lock);
	return NULL;
}

void work_queue_push(struct work_queue *work_queue, void *job)
{
	pthread_mutex_lock(&work_queue->lock);
	vec_add(&work_queue->jobs, job);
	pthread_mutex_unlock(&work_queue->lock);
}

void work_queue_kick(struct work_queue *work_queue)
{
	pthread_t thread;

	pthread_mutex_lock(&work_queue->lock);
	bool has_jobs = work_queue->next < work_queue->jobs.len;

	if (has_jobs && work_queue->idle) {
		pthread_cond_signal(&work_queue->work);
	} else if (has_jobs && work_queue->threads < work_queue->config.max_threads &&
		   (!work_queue->threads ||
		    clock_monotonic() - work_queue->last_start > work_queue->config.stall) &&
		   pthread_create(&thread, NULL, serve, work_queue) == 0) {
		pthread_detach(thread);
		work_queue->threads++;
		work_queue->last_start = clock_monotonic();
	}
	pthread_mutex_unlock(&work_queue->lock);
}

size_t work_queue_backlog(struct work_queue *work_queue)
{
	pthread_mutex_lock(&work_queue->lock);
	size_t backlog = work_queue->jobs.len - work_queue->next;

	pthread_mutex_unlock(&work_queue->lock);
	return backlog;
}

bool work_queue_await(struct work_queue *work_queue, int64_t timeout)
{
	int64_t begun = clock_monotonic();

	work_queue_kick(work_queue);
	pthread_mutex_lock(&work_queue->lock);
	bool has_jobs = work_queue->busy || work_queue->next < work_queue->jobs.len;
	bool had_jobs = has_jobs;

	for (int timed_out = 0; has_jobs && !timed_out;) {
		int64_t since = work_queue->busy ? MIN(work_queue->last_start, begun) : begun;
		struct timespec deadline = ns_timespec(since + timeout);

		timed_out = pthread_cond_clockwait(&work_queue->done, &work_queue->lock,
						   CLOCK_MONOTONIC, &deadline);
		has_jobs = work_queue->busy || work_queue->next < work_queue->jobs.len;
	}
	pthread_mutex_unlock(&work_queue->lock);
	return had_jobs && !has_jobs;
}

bool work_queue_close(struct work_queue *work_queue)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + CLOSING_TIMEOUT);

	work_queue_kick(work_queue);
	pthread_mutex_lock(&work_queue->lock);
	work_queue->closing = true;
	pthread_cond_broadcast(&work_queue->work);
	while (work_queue->threads && pthread_cond_clockwait(&work_queue->left, &work_queue->lock,
							     CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	bool done = !work_queue->threads;

	pthread_mutex_unlock(&work_queue->lock);
	if (done) {
		vec_release(&work_queue->jobs);
		free(work_queue);
	}
	return done;
}
