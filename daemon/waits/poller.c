#include "daemon/waits/poller.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/threads/condition.h"
#include "daemon/waits/active.h"
#include "daemon/waits/schedule.h"

/* The nanoseconds that the daemon's other threads are taken to spend on a stack, and on a sighting.
 */
#define COST_OF_STACK 15000
#define COST_OF_SIGHTING 100
/* The active threads get polls of their own once there are this many threads, and few are active.
 */
#define MANY_THREADS 500
#define FEW_ACTIVE 8 /* one in so many */
#define STUCK_AFTER (5 * SECOND)
#define HINTS_HEEDED_EVERY SECOND
#define WAKE_AT (256 << 10) /* bytes of sightings */
#define MOST_UNTAKEN (4 << 20)

/* A thread that polls. If it gets stuck in a process's memory, another takes over. */
struct watchman {
	struct poller *poller;
	struct poll_program *program;
	bool has_tried_walker;
	unsigned hints;
	int64_t hinted_at;
	int64_t charged;      /* its CPU time up to the end of the last poll */
	int64_t further_cost; /* what other threads will spend on the poll that is under way */
	struct polled_threads chosen;
};

struct poller {
	struct poller_config config;
	struct buf taken;
	struct cursor rest; /* of `taken` */
	struct sighting_decoder decoder;
	bool wants_notices;
	struct polled_threads noticed; /* since the last collection */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct watchman *watchman; /* NULL once it is closed */
	unsigned running;	   /* threads, with those that it has replaced */
	uint32_t shunned[MOST_SHUNNED];
	size_t shunned_count;
	struct buf ready;
	bool is_paused;
	uint32_t generation;
	struct schedule of_all, of_active;
	size_t threads; /* at the last poll of all */
	struct active_threads active;
	int64_t started_at;
	int64_t busy_since; /* the last progress of the poll that is under way, or 0 */
};

static bool has_many_threads(const struct poller *p)
{
	return p->threads >= MANY_THREADS;
}

static bool polls_active(const struct poller *p)
{
	return has_many_threads(p) && p->active.by_tid.len &&
	       p->active.by_tid.len <= p->threads / FEW_ACTIVE;
}

static bool is_on_duty(const struct watchman *w)
{
	return w->poller->watchman == w;
}

static bool take(void *context, struct cursor bytes)
{
	struct watchman *w = context;
	struct poller *p = w->poller;

	pthread_mutex_lock(&p->lock);
	bool goes_on = is_on_duty(w) && !p->is_paused && p->ready.len < MOST_UNTAKEN;

	if (goes_on) {
		if (p->ready.len < WAKE_AT && p->ready.len + bytes.len >= WAKE_AT)
			eventfd_write(p->config.wakeup, 1);
		buf_put(&p->ready, bytes.data, bytes.len);
		p->busy_since = clock_monotonic();
	}
	for (struct sighting s; cursor_left(&bytes); cursor_take(&bytes, s.size - sizeof(s))) {
		cursor_copy(&bytes, &s, sizeof(s));
		w->further_cost += s.stack ? COST_OF_STACK : COST_OF_SIGHTING;
		if (s.is_active && has_many_threads(p))
			active_threads_add(&p->active, (struct polled_thread){ s.tid, s.cgroup },
					   s.time);
	}
	pthread_mutex_unlock(&p->lock);
	return goes_on;
}

/* The form with the walker takes long to load, so it waits for the first sign of an interpreter. A
 * kernel that refuses it leaves the stacks native. Call with the lock held. Returns whether it has
 * let go of the lock meanwhile. */
static bool heed_hints(struct watchman *w, int64_t now)
{
	struct poller *p = w->poller;
	const struct bpf_programs *maps = NULL;
	struct poll_program *fresh = NULL;
	unsigned hints = p->config.walker ? walker_hints(p->config.walker, &maps) : 0;

	if (hints == w->hints || now - w->hinted_at < HINTS_HEEDED_EVERY)
		return false;
	w->hints = hints;
	w->hinted_at = now;
	p->generation++;
	if (w->has_tried_walker)
		return false;
	w->has_tried_walker = true;
	pthread_mutex_unlock(&p->lock);
	if (!failed(poll_program_open(p->config.cgroup, maps, &fresh))) {
		poll_program_close(w->program);
		w->program = fresh;
	}
	memory_trim();
	w->charged = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	pthread_mutex_lock(&p->lock);
	return true;
}

/* Call with the lock held. */
static void set_up(const struct poller *p, struct poll_area *area)
{
	bool reads_memory = p->config.stacks != STACK_NOT_KEPT && p->shunned_count <= MOST_SHUNNED;

	memset(area, 0, offsetof(struct poll_area, bytes));
	area->started_at = p->started_at;
	area->generation = p->generation ?: 1;
	area->own_pid = (uint32_t)getpid();
	area->most_stack = reads_memory ? (uint32_t)p->config.most_stack : 0;
	memcpy(area->shunned, p->shunned, sizeof(p->shunned));
}

/* Call with the lock held, which it lets go meanwhile. */
static void poll_once(struct watchman *w, struct schedule *schedule)
{
	struct poller *p = w->poller;
	struct poll_area *area = poll_program_area(w->program);
	bool is_of_all = schedule == &p->of_all;
	int64_t begun = p->busy_since = clock_monotonic();

	set_up(p, area);
	schedule_begin(schedule, area, begun);
	active_threads_list(&p->active, begun, &w->chosen);
	w->further_cost = 0;
	pthread_mutex_unlock(&p->lock);
	poll_program_run(w->program, is_of_all ? NULL : &w->chosen, take, w);
	int64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pthread_mutex_lock(&p->lock);
	if (!is_on_duty(w))
		return;
	const struct sighting end = { sizeof(end), .time = clock_monotonic(), .born_at = begun };

	if (is_of_all && !p->is_paused && p->ready.len < MOST_UNTAKEN)
		buf_put(&p->ready, &end, sizeof(end));
	if (is_of_all && poll_program_can_choose(w->program))
		p->threads = area->threads;
	schedule_end(schedule, area, used - w->charged + w->further_cost, end.time);
	w->charged = used;
	p->busy_since = 0;
}

static void *watch(void *context)
{
	struct watchman *w = context;
	struct poller *p = w->poller;

	if (!w->program)
		error_free(poll_program_open(p->config.cgroup, NULL, &w->program));
	w->charged = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	pthread_mutex_lock(&p->lock);
	while (w->program && is_on_duty(w)) {
		int64_t now = clock_monotonic();
		struct schedule *next = polls_active(p) && now < p->of_all.next_at &&
							p->of_active.next_at < p->of_all.next_at
						? &p->of_active
						: &p->of_all;
		struct timespec due = ns_timespec(p->is_paused ? now + HOUR : next->next_at);

		if (now < timespec_ns(due))
			pthread_cond_timedwait(&p->changed, &p->lock, &due);
		else if (!heed_hints(w, now))
			poll_once(w, next);
	}
	pthread_mutex_unlock(&p->lock);
	poll_program_close(w->program);
	vec_release(&w->chosen);
	pthread_mutex_lock(&p->lock);
	if (is_on_duty(w))
		p->watchman = NULL;
	p->running--;
	pthread_cond_broadcast(&p->changed);
	pthread_mutex_unlock(&p->lock);
	free(w);
	return NULL;
}

/* Takes over `program`. If it is NULL, the thread loads its own. Call with the lock held. */
static struct error *appoint(struct poller *p, struct poll_program *program)
{
	struct watchman *w = ecalloc(1, sizeof(*w));
	pthread_t thread;

	*w = (struct watchman){ p, .program = program };
	int errnum = pthread_create(&thread, NULL, watch, w);

	p->watchman = errnum ? NULL : w;
	p->busy_since = 0;
	if (errnum) {
		poll_program_close(program);
		free(w);
		return error_os(errnum, "cannot start a thread");
	}
	pthread_detach(thread);
	p->running++;
	return NULL;
}

struct error *poller_open(const struct poller_config *config, struct poller **out)
{
	struct poll_program *program;

	TRY(poll_program_open(config->cgroup, NULL, &program));
	struct poller *p = ecalloc(1, sizeof(*p));

	*p = (struct poller){ *config, .decoder.stacks = config->stacks, .is_paused = true,
			      .generation = 1 };
	p->of_all = p->of_active = schedule_new(config->cpus, clock_monotonic());
	p->config.cgroup = config->cgroup ? estrdup(config->cgroup) : NULL;
	pthread_mutex_init(&p->lock, NULL);
	condition_init(&p->changed);
	pthread_mutex_lock(&p->lock);
	struct error *err = appoint(p, program);

	pthread_mutex_unlock(&p->lock);
	if (err)
		poller_close(p);
	else
		*out = p;
	return err;
}

void poller_pause(struct poller *p, bool pauses)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	p->is_paused = pauses;
	p->started_at = p->started_at ?: clock_monotonic();
	schedule_hurry(&p->of_all);
	p->generation++;
	pthread_cond_broadcast(&p->changed);
	pthread_mutex_unlock(&p->lock);
}

void poller_nudge(struct poller *p)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	struct schedule *schedule = polls_active(p) ? &p->of_active : &p->of_all;

	if (schedule->is_calm) {
		schedule_hurry(schedule);
		pthread_cond_broadcast(&p->changed);
	}
	pthread_mutex_unlock(&p->lock);
}

void poller_forget_stacks(struct poller *p)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	p->generation++;
	pthread_mutex_unlock(&p->lock);
}

/* A process can map a file that never answers, and point a thread's registers at it. Its memory is
 * then not read again, and after a few such processes, nobody's is. Call with the lock held. */
static void replace_if_stuck(struct poller *p)
{
	if (!p->watchman || !p->busy_since || clock_monotonic() - p->busy_since < STUCK_AFTER ||
	    p->shunned_count > MOST_SHUNNED)
		return;
	const volatile struct poll_area *area = poll_program_area(p->watchman->program);

	if (!area->reading) /* it is only short of CPU time */
		return;
	p->shunned[p->shunned_count++ % MOST_SHUNNED] = area->reading;
	error_free(appoint(p, NULL));
}

void poller_notice(struct poller *p, uint32_t tid, uint64_t cgroup)
{
	if (p && p->wants_notices &&
	    (!p->noticed.len || p->noticed.at[p->noticed.len - 1].tid != tid))
		vec_add(&p->noticed, { tid, cgroup });
}

/* Call with the lock held. */
static void take_notices(struct poller *p)
{
	int64_t now = clock_monotonic();
	bool was_polling = polls_active(p);

	vec_each(thread, &p->noticed)
		active_threads_add(&p->active, *thread, now);
	vec_release(&p->noticed);
	p->wants_notices = has_many_threads(p);
	if (!was_polling && polls_active(p))
		pthread_cond_broadcast(&p->changed);
}

void poller_collect(struct poller *p)
{
	if (!p)
		return;
	struct buf left = { 0 };

	if (cursor_left(&p->rest))
		buf_put(&left, p->rest.data + p->rest.at, cursor_left(&p->rest));
	buf_release(&p->taken);
	pthread_mutex_lock(&p->lock);
	replace_if_stuck(p);
	take_notices(p);
	p->taken = p->ready;
	p->ready = (struct buf){ 0 };
	pthread_mutex_unlock(&p->lock);
	if (left.len) {
		buf_put(&left, p->taken.data, p->taken.len);
		buf_release(&p->taken);
		p->taken = left;
	}
	p->rest = cursor_of(&p->taken);
}

bool poller_next(struct poller *p, int64_t horizon, struct record *out)
{
	struct sighting next;

	if (!p || cursor_left(&p->rest) < sizeof(next))
		return false;
	memcpy(&next, p->rest.data + p->rest.at, sizeof(next));
	if (next.time > horizon || !sighting_decode(&p->decoder, &p->rest, out))
		return false;
	if (!next.tid) /* poll_once() has put in the time at which it began */
		*out = (struct record){ .kind = RECORD_POLLED, .time = next.born_at };
	return true;
}

int64_t poller_interval(struct poller *p)
{
	if (!p)
		return 0;
	pthread_mutex_lock(&p->lock);
	int64_t interval = (polls_active(p) ? p->of_active : p->of_all).interval;

	pthread_mutex_unlock(&p->lock);
	return interval;
}

size_t poller_hung_processes(struct poller *p)
{
	return p ? p->shunned_count : 0; /* only the caller's thread writes it */
}

bool poller_close(struct poller *p)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + STUCK_AFTER);

	if (!p)
		return true;
	pthread_mutex_lock(&p->lock);
	p->watchman = NULL;
	pthread_cond_broadcast(&p->changed);
	/* Those that were replaced are not waited for. */
	while (p->running > p->shunned_count &&
	       pthread_cond_timedwait(&p->changed, &p->lock, &deadline) == 0)
		continue;
	bool is_stuck = p->running;

	pthread_mutex_unlock(&p->lock);
	if (is_stuck)
		return false;
	pthread_cond_destroy(&p->changed);
	pthread_mutex_destroy(&p->lock);
	sighting_decoder_release(&p->decoder);
	buf_release(&p->taken);
	buf_release(&p->ready);
	vec_release(&p->noticed);
	active_threads_release(&p->active);
	free((char *)p->config.cgroup);
	free(p);
	return true;
}
