#include "daemon/images/work_queue.h"

#include <pthread.h>

#include "libbase/clock.h"

#define IDLE_LIFE (10 * SECOND)
#define CLOSING_PATIENCE (2 * SECOND)

struct lane {
	struct lane_config config;
	pthread_mutex_t lock;
	pthread_cond_t work, left, done;
	VEC(void *) jobs;
	size_t next;
	unsigned threads, idle, busy;
	int64_t last_start;
	bool closing;
};

struct lane *lane_new(const struct lane_config *config)
{
	struct lane *lane = ecalloc(1, sizeof(*lane));

	lane->config = *config;
	pthread_mutex_init(&lane->lock, NULL);
	pthread_cond_init(&lane->work, NULL);
	pthread_cond_init(&lane->left, NULL);
	pthread_cond_init(&lane->done, NULL);
	return lane;
}

/* With the lock held. Gives NULL when the thread should leave. */
static void *await_job(struct lane *lane)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + IDLE_LIFE);
	int timed_out = 0;

	lane->idle++;
	while (lane->next == lane->jobs.len && !lane->closing && !timed_out)
		timed_out = pthread_cond_clockwait(&lane->work, &lane->lock, CLOCK_MONOTONIC,
						   &deadline);
	lane->idle--;
	if (lane->next == lane->jobs.len)
		return NULL;
	void *job = lane->jobs.at[lane->next++];

	if (lane->next * 2 >= lane->jobs.len) {
		lane->jobs.len -= lane->next;
		memmove(lane->jobs.at, lane->jobs.at + lane->next, lane->jobs.len * sizeof(job));
		lane->next = 0;
	}
	lane->last_start = clock_monotonic();
	return job;
}

static void *serve(void *argument)
{
	struct lane *lane = argument;
	void *own = ecalloc(1, MAX(lane->config.own_size, 1));

	pthread_mutex_lock(&lane->lock);
	for (void *job; (job = await_job(lane));) {
		lane->busy++;
		pthread_mutex_unlock(&lane->lock);
		lane->config.run(lane->config.context, own, job);
		pthread_mutex_lock(&lane->lock);
		lane->busy--;
		pthread_cond_broadcast(&lane->done);
	}
	pthread_mutex_unlock(&lane->lock);
	if (lane->config.leave)
		lane->config.leave(own);
	free(own);
	pthread_mutex_lock(&lane->lock);
	lane->threads--;
	pthread_cond_signal(&lane->left);
	pthread_mutex_unlock(&lane->lock);
	return NULL;
}

void lane_push(struct lane *lane, void *job)
{
	pthread_mutex_lock(&lane->lock);
	vec_add(&lane->jobs, job);
	pthread_mutex_unlock(&lane->lock);
}

void lane_kick(struct lane *lane)
{
	pthread_t thread;

	pthread_mutex_lock(&lane->lock);
	bool has_jobs = lane->next < lane->jobs.len;

	if (has_jobs && lane->idle) {
		pthread_cond_signal(&lane->work);
	} else if (has_jobs && lane->threads < lane->config.most_threads &&
		   (!lane->threads || clock_monotonic() - lane->last_start > lane->config.stall) &&
		   pthread_create(&thread, NULL, serve, lane) == 0) {
		pthread_detach(thread);
		lane->threads++;
		lane->last_start = clock_monotonic();
	}
	pthread_mutex_unlock(&lane->lock);
}

size_t lane_backlog(struct lane *lane)
{
	pthread_mutex_lock(&lane->lock);
	size_t backlog = lane->jobs.len - lane->next;

	pthread_mutex_unlock(&lane->lock);
	return backlog;
}

bool lane_await(struct lane *lane, int64_t patience)
{
	int64_t begun = clock_monotonic();

	lane_kick(lane);
	pthread_mutex_lock(&lane->lock);
	bool has_jobs = lane->busy || lane->next < lane->jobs.len;
	bool had_jobs = has_jobs;

	for (int timed_out = 0; has_jobs && !timed_out;) {
		int64_t since = lane->busy ? MIN(lane->last_start, begun) : begun;
		struct timespec deadline = ns_timespec(since + patience);

		timed_out = pthread_cond_clockwait(&lane->done, &lane->lock, CLOCK_MONOTONIC,
						   &deadline);
		has_jobs = lane->busy || lane->next < lane->jobs.len;
	}
	pthread_mutex_unlock(&lane->lock);
	return had_jobs && !has_jobs;
}

bool lane_close(struct lane *lane)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + CLOSING_PATIENCE);

	lane_kick(lane);
	pthread_mutex_lock(&lane->lock);
	lane->closing = true;
	pthread_cond_broadcast(&lane->work);
	while (lane->threads &&
	       pthread_cond_clockwait(&lane->left, &lane->lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	bool done = !lane->threads;

	pthread_mutex_unlock(&lane->lock);
	if (done) {
		vec_release(&lane->jobs);
		free(lane);
	}
	return done;
}
