#include "daemon/threads/work_queue.h"

#include <pthread.h>

#include "daemon/threads/condition.h"
#include "libbase/clock.h"

#define FOR_EVER (INT64_MAX / 2)
#define IDLE_LIFE (10 * SECOND)
/* A thread with something to release holds a worker, whose memory is worth more than its start. */
#define HOLDER_IDLE_LIFE (200 * MILLISECOND)
#define CLOSING_TIMEOUT (2 * SECOND)

struct waiting {
	void *job;
	struct work_key key;
};

struct running {
	const void *thread; /* its own memory, which tells it apart */
	struct work_key key;
	int64_t since;
};

struct work_queue {
	struct work_queue_config config;
	pthread_mutex_t lock;
	pthread_cond_t work, left, done;
	VEC(struct waiting) jobs;
	size_t next; /* the jobs before it were taken */
	VEC(struct running) running;
	unsigned threads, idle;
	int64_t last_start;
	bool closing;
	bool keeps_thread;
};

struct work_queue *work_queue_new(const struct work_queue_config *config)
{
	struct work_queue *queue = ecalloc(1, sizeof(*queue));

	queue->config = *config;
	pthread_mutex_init(&queue->lock, NULL);
	condition_init(&queue->work);
	condition_init(&queue->left);
	condition_init(&queue->done);
	return queue;
}

/* Call with the lock held. Only the running jobs that began by `before` count. */
static bool must_wait(const struct work_queue *queue, struct work_key key, int64_t before)
{
	unsigned on_device = 0;

	vec_each(running, &queue->running) {
		if (running->since > before)
			continue;
		if (key.file && running->key.file == key.file)
			return true;
		on_device += key.device && running->key.device == key.device;
	}
	return on_device && on_device >= queue->config.max_per_device;
}

/* Call with the lock held. Returns the first job that may run now, or NULL. */
static struct waiting *first_ready(const struct work_queue *queue)
{
	for (size_t i = queue->next; i < queue->jobs.len; i++) {
		if (!must_wait(queue, queue->jobs.at[i].key, INT64_MAX))
			return &queue->jobs.at[i];
	}
	return NULL;
}

/* Call with the lock held. */
static void *start_job(struct work_queue *queue, struct waiting *ready, const void *thread)
{
	struct waiting taken = *ready;
	struct waiting *first = &queue->jobs.at[queue->next++];

	memmove(first + 1, first, (size_t)(ready - first) * sizeof(*first));
	if (queue->next * 2 >= queue->jobs.len) {
		queue->jobs.len -= queue->next;
		memmove(queue->jobs.at, queue->jobs.at + queue->next,
			queue->jobs.len * sizeof(*first));
		queue->next = 0;
	}
	queue->last_start = clock_monotonic();
	vec_add(&queue->running, { thread, taken.key, queue->last_start });
	return taken.job;
}

/* Call with the lock held. */
static void end_job(struct work_queue *queue, const void *thread)
{
	struct running *running = queue->running.at;

	while (running->thread != thread)
		running++;
	*running = queue->running.at[--queue->running.len];
	pthread_cond_broadcast(&queue->done);
}

/* Call with the lock held. Drops it while waiting. Returns NULL when the thread should exit. */
static void *await_job(struct work_queue *queue, const void *thread)
{
	int64_t life = queue->config.leave ? HOLDER_IDLE_LIFE : IDLE_LIFE;
	struct timespec deadline =
		ns_timespec(queue->keeps_thread ? FOR_EVER : clock_monotonic() + life);
	struct waiting *ready;
	int timed_out = 0;

	queue->idle++;
	while (!(ready = first_ready(queue)) && !queue->closing && !timed_out)
		timed_out = pthread_cond_timedwait(&queue->work, &queue->lock, &deadline);
	queue->idle--;
	return ready ? start_job(queue, ready, thread) : NULL;
}

static void *serve(void *argument)
{
	struct work_queue *queue = argument;
	void *own = ecalloc(1, MAX(queue->config.own_size, 1));

	pthread_mutex_lock(&queue->lock);
	/* A job that comes while the thread is leaving may have counted on it. */
	do {
		for (void *job; (job = await_job(queue, own));) {
			pthread_mutex_unlock(&queue->lock);
			queue->config.run(queue->config.context, own, job);
			pthread_mutex_lock(&queue->lock);
			end_job(queue, own);
		}
		pthread_mutex_unlock(&queue->lock);
		if (queue->config.leave)
			queue->config.leave(own);
		pthread_mutex_lock(&queue->lock);
	} while (first_ready(queue));
	free(own);
	queue->threads--;
	pthread_cond_signal(&queue->left);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* Call with the lock held. Returns 0 or an errno. */
static int start_thread(struct work_queue *queue)
{
	pthread_t thread;
	int errnum = pthread_create(&thread, NULL, serve, queue);

	if (!errnum) {
		pthread_detach(thread);
		queue->threads++;
		queue->last_start = clock_monotonic();
	}
	return errnum;
}

struct error *work_queue_new_serial(void (*run)(void *context, void *own, void *job), void *context,
				    struct work_queue **out)
{
	struct work_queue *queue = work_queue_new(
		&(struct work_queue_config){ .context = context, .run = run, .max_threads = 1 });

	queue->keeps_thread = true;
	pthread_mutex_lock(&queue->lock);
	int errnum = start_thread(queue);

	pthread_mutex_unlock(&queue->lock);
	if (errnum) {
		free(queue);
		return error_os(errnum, "cannot start a thread");
	}
	*out = queue;
	return NULL;
}

void work_queue_push(struct work_queue *queue, void *job)
{
	work_queue_push_for(queue, job, (struct work_key){ 0 });
}

void work_queue_push_for(struct work_queue *queue, void *job, struct work_key key)
{
	pthread_mutex_lock(&queue->lock);
	vec_add(&queue->jobs, { job, key });
	pthread_mutex_unlock(&queue->lock);
}

void work_queue_kick(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	bool has_jobs = first_ready(queue);

	if (has_jobs && queue->idle)
		pthread_cond_signal(&queue->work);
	else if (has_jobs && queue->threads < queue->config.max_threads &&
		 (!queue->threads || clock_monotonic() - queue->last_start > queue->config.stall))
		start_thread(queue); /* after a failure, the next kick tries again */
	pthread_mutex_unlock(&queue->lock);
}

bool work_queue_is_hung(struct work_queue *queue, struct work_key key, int64_t timeout)
{
	int64_t before = clock_monotonic() - timeout;

	pthread_mutex_lock(&queue->lock);
	bool is_hung = must_wait(queue, key, before);

	pthread_mutex_unlock(&queue->lock);
	return is_hung;
}

size_t work_queue_backlog(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	size_t backlog = queue->jobs.len - queue->next;

	pthread_mutex_unlock(&queue->lock);
	return backlog;
}

/* Call with the lock held. */
static bool has_work(const struct work_queue *queue)
{
	return queue->running.len || queue->next < queue->jobs.len;
}

void work_queue_await(struct work_queue *queue, int64_t timeout)
{
	int64_t now = clock_monotonic();

	pthread_mutex_lock(&queue->lock);
	int64_t waited = queue->running.len ? now - queue->last_start : 0;

	pthread_mutex_unlock(&queue->lock);
	work_queue_drain_for(queue, timeout - MAX(waited, 0));
}

bool work_queue_drain_for(struct work_queue *queue, int64_t timeout)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + timeout);

	work_queue_kick(queue);
	pthread_mutex_lock(&queue->lock);
	while (has_work(queue) && !pthread_cond_timedwait(&queue->done, &queue->lock, &deadline))
		continue;
	bool is_done = !has_work(queue);

	pthread_mutex_unlock(&queue->lock);
	return is_done;
}

void work_queue_drain(struct work_queue *queue)
{
	work_queue_drain_for(queue, FOR_EVER);
}

bool work_queue_close(struct work_queue *queue)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + CLOSING_TIMEOUT);

	work_queue_kick(queue);
	pthread_mutex_lock(&queue->lock);
	queue->closing = true;
	pthread_cond_broadcast(&queue->work);
	while (queue->threads && pthread_cond_timedwait(&queue->left, &queue->lock, &deadline) == 0)
		continue;
	bool done = !queue->threads;

	pthread_mutex_unlock(&queue->lock);
	if (done) {
		vec_release(&queue->jobs);
		vec_release(&queue->running);
		free(queue);
	}
	return done;
}
