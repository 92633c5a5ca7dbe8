#include "daemon/waits/poller.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/threads/condition.h"
#include "events/waits/poll.h"
#include "libbase/clock.h"
#include "libbase/hash.h"

#define MICROSECOND INT64_C(1000)
#define SHORTEST_INTERVAL (50 * MILLISECOND)
#define CALM_INTERVAL (3 * SECOND)
#define CALM_SWITCHES 200 /* a second, for each CPU */
/* The CPU time for polls in each second. What is not used can be saved up, so that the start of
 * some activity is seen more closely. */
#define ALLOWANCE (400 * MICROSECOND)
#define ALLOWANCE_PER_CPU (50 * MICROSECOND)
#define SAVED_FOR (2 * MINUTE)
/* What the daemon's other threads are taken to spend on a stack, and on a sighting. */
#define COST_OF_STACK (15 * MICROSECOND)
#define COST_OF_SIGHTING 100
#define STUCK_AFTER (5 * SECOND)
#define HINTS_HEEDED_EVERY SECOND
#define WAKE_AT (256 << 10) /* bytes of sightings */
#define MOST_UNTAKEN (16 << 20)

/* A thread that polls. If it gets stuck in a process's memory, another takes over. */
struct watchman {
	struct poller *poller;
	struct poll_program *program;
	bool has_tried_walker;
	unsigned hints;
	int64_t hinted_at;
	uint32_t one_in[RATIONS];
	int64_t savings, calm_interval;
};

struct poller {
	struct poller_config config;
	struct buf taken;
	struct cursor rest; /* of `taken` */
	struct sighting_decoder decoder;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct watchman *watchman; /* NULL once it is closed */
	unsigned running;	   /* threads, with those that it has replaced */
	uint32_t shunned[MOST_SHUNNED];
	size_t shunned_count;
	struct buf ready;
	bool is_paused, is_calm;
	uint32_t generation;
	int64_t started_at, next_at, interval;
	int64_t polled_at;  /* 0 if the time since then says nothing of the usual interval */
	int64_t busy_since; /* the last progress of the poll that is under way, or 0 */
};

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
	pthread_mutex_unlock(&p->lock);
	for (struct sighting s; cursor_left(&bytes); cursor_take(&bytes, s.size - sizeof(s))) {
		cursor_copy(&bytes, &s, sizeof(s));
		w->savings -= s.stack ? COST_OF_STACK : COST_OF_SIGHTING;
	}
	return goes_on;
}

/* The form with the walker takes long to load, so it waits for the first sign of an interpreter. A
 * kernel that refuses it leaves the stacks native. Call with the lock held, which it may let go. */
static void heed_hints(struct watchman *w, int64_t now)
{
	struct poller *p = w->poller;
	const struct bpf_programs *maps;
	struct poll_program *fresh = NULL;
	unsigned hints = p->config.walker ? walker_hints(p->config.walker, &maps) : 0;

	if (hints == w->hints || now - w->hinted_at < HINTS_HEEDED_EVERY)
		return;
	w->hints = hints;
	w->hinted_at = now;
	p->generation++;
	if (w->has_tried_walker)
		return;
	w->has_tried_walker = true;
	pthread_mutex_unlock(&p->lock);
	if (!failed(poll_program_open(p->config.cgroup, maps, &fresh))) {
		poll_program_close(w->program);
		w->program = fresh;
	}
	memory_trim();
	pthread_mutex_lock(&p->lock);
}

static uint32_t stacks_wanted(const struct poller *p, enum ration ration)
{
	return (uint32_t)(8 + 2 * p->config.cpus) * (ration == RATION_IDLE ? 1 : 2);
}

/* Call with the lock held. */
static void set_up(struct watchman *w, int64_t now)
{
	struct poller *p = w->poller;
	struct poll_area *area = poll_program_area(w->program);
	bool reads_memory = p->config.stacks != STACK_NOT_KEPT && p->shunned_count <= MOST_SHUNNED;

	memset(area, 0, offsetof(struct poll_area, bytes));
	area->started_at = p->started_at;
	area->interval = p->polled_at ? now - p->polled_at : 0;
	area->generation = p->generation ?: 1;
	area->own_pid = (uint32_t)getpid();
	area->most_stack = reads_memory ? (uint32_t)p->config.most_stack : 0;
	memcpy(area->shunned, p->shunned, sizeof(p->shunned));
	for (enum ration ration = 0; ration < RATIONS; ration++) {
		area->one_in[ration] = MAX(w->one_in[ration], 1);
		area->left[ration] = 4 * stacks_wanted(p, ration);
	}
	p->busy_since = p->polled_at = now;
}

/* Chooses the time of the next poll, given the CPU time of the last. Call with the lock held. */
static void plan(struct watchman *w, int64_t cost, int64_t elapsed, int64_t now)
{
	struct poller *p = w->poller;
	const struct poll_area *area = poll_program_area(w->program);
	int64_t cpus = (int64_t)p->config.cpus;
	int64_t allowance = ALLOWANCE + cpus * ALLOWANCE_PER_CPU;

	w->savings = MIN(w->savings + MIN(elapsed, SAVED_FOR) / MILLISECOND * allowance / 1000,
			 SAVED_FOR / SECOND * allowance) -
		     cost;
	p->is_calm = !area->active && area->switches * SECOND <= CALM_SWITCHES * cpus * elapsed;
	w->calm_interval =
		p->is_calm ? MIN(MAX(w->calm_interval * 5 / 4, SHORTEST_INTERVAL), CALM_INTERVAL)
			   : 0;
	p->interval = MAX(MAX(SHORTEST_INTERVAL, w->calm_interval),
			  -w->savings * 1000 / allowance * MILLISECOND);
	p->is_calm &= w->savings > 0 && p->interval > 2 * SHORTEST_INTERVAL;
	/* A fixed interval could fall in step with the threads' own timers. */
	p->next_at = now + p->interval * 3 / 4 +
		     (int64_t)(hash_word(hash_seed, (uint64_t)now) % (uint64_t)(p->interval / 2));
	for (enum ration ration = 0; ration < RATIONS; ration++)
		w->one_in[ration] = (area->due[ration] + stacks_wanted(p, ration) - 1) /
				    stacks_wanted(p, ration);
}

/* Call with the lock held, which it lets go meanwhile. */
static void poll_once(struct watchman *w)
{
	struct poller *p = w->poller;
	int64_t now = clock_monotonic();

	set_up(w, now);
	pthread_mutex_unlock(&p->lock);
	poll_program_run(w->program, take, w);
	pthread_mutex_lock(&p->lock);
	if (!is_on_duty(w))
		return;
	const struct sighting end = { sizeof(end), .time = clock_monotonic(), .born_at = now };

	if (!p->is_paused && p->ready.len < MOST_UNTAKEN)
		buf_put(&p->ready, &end, sizeof(end));
	p->busy_since = 0;
}

static void *watch(void *context)
{
	struct watchman *w = context;
	struct poller *p = w->poller;
	int64_t last = clock_monotonic();

	if (!w->program)
		error_free(poll_program_open(p->config.cgroup, NULL, &w->program));
	pthread_mutex_lock(&p->lock);
	for (int64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID); w->program && is_on_duty(w);) {
		int64_t now = clock_monotonic();
		struct timespec due = ns_timespec(p->is_paused ? now + HOUR : p->next_at);
		bool had_tried = w->has_tried_walker;

		if (now < timespec_ns(due)) {
			pthread_cond_timedwait(&p->changed, &p->lock, &due);
			continue;
		}
		heed_hints(w, now);
		if (had_tried != w->has_tried_walker) { /* the loading is not charged */
			used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
			continue;
		}
		poll_once(w);
		int64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used;

		if (is_on_duty(w))
			plan(w, cost, now - last, clock_monotonic());
		used += cost;
		last = now;
	}
	pthread_mutex_unlock(&p->lock);
	poll_program_close(w->program);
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

	*w = (struct watchman){ p, program, .savings = SECOND }; /* plan() limits them */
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
	p->next_at = clock_monotonic();
	p->started_at = p->started_at ?: p->next_at;
	p->polled_at = 0;
	p->generation++;
	pthread_cond_broadcast(&p->changed);
	pthread_mutex_unlock(&p->lock);
}

void poller_nudge(struct poller *p)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	if (p->is_calm) {
		p->is_calm = false;
		p->next_at = p->polled_at = 0;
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
	int64_t interval = p->interval;

	pthread_mutex_unlock(&p->lock);
	return interval;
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
	free((char *)p->config.cgroup);
	free(p);
	return true;
}
