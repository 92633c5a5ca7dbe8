/* The simulated clocks, which also time the waits of the daemon's threads. */
#include "libbase/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "daemon/track/tracker.h"
#include "tests/simulator/simulator.h"

struct sleeper {
	const pthread_cond_t *condition;
	int64_t deadline;
	bool is_woken;
	int outcome;
	struct sleeper *next;
};

struct thread_start {
	void *(*run)(void *argument);
	void *argument;
};

static _Atomic int64_t now, wall_offset;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct sleeper *sleepers;
static unsigned running = 1; /* threads, the main one included */

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
WRAPS(clock_gettime);
WRAPS(pthread_create);
WRAPS(pthread_cond_wait);
WRAPS(pthread_cond_timedwait);
WRAPS(pthread_cond_signal);
WRAPS(pthread_cond_broadcast);
WRAPS(setpriority);
WRAPS(tracker_share_unwinding);

__attribute__((constructor)) static void set_clocks(void)
{
	now = strtoll(getenv("SIMULATOR_UPTIME") ?: "0", NULL, 10);
	wall_offset = strtoll(getenv("SIMULATOR_BOOT_TIME") ?: "0", NULL, 10);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *out)
{
	static _Thread_local int64_t thread_time;

	/* Housekeeping reads this after each piece of its work, so each piece costs the same. */
	if (clock == CLOCK_THREAD_CPUTIME_ID) {
		int64_t cost = strtoll(getenv("SIMULATOR_PIECE_COST") ?: "0", NULL, 10);

		procfs_charge_daemon(cost);
		*out = ns_timespec(thread_time += cost);
		return 0;
	}
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
		return __real_clock_gettime(clock, out);
	*out = ns_timespec(now + (clock == CLOCK_REALTIME ? wall_offset : 0));
	return 0;
}

/* Reading the rings takes no simulated time, so the daemon itself would never call for helpers. */
void __wrap_tracker_share_unwinding(struct tracker *tracker, unsigned helpers)
{
	helpers += (unsigned)strtoul(getenv("SIMULATOR_HELPERS") ?: "0", NULL, 10);
	__real_tracker_share_unwinding(tracker, helpers);
}

/* Call with the lock held. */
static void count_running(int change)
{
	running += (unsigned)change;
	__real_pthread_cond_broadcast(&changed);
}

/* Call with the lock held. The thread counts as running from here, before it gets a CPU. */
static void wake(struct sleeper **link, int outcome)
{
	struct sleeper *sleeper = *link;

	*link = sleeper->next;
	sleeper->outcome = outcome;
	sleeper->is_woken = true;
	count_running(1);
}

static int sleep_until(const pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
	struct sleeper sleeper = { .condition = condition, .deadline = deadline };

	pthread_mutex_lock(&lock);
	if (deadline <= now) {
		pthread_mutex_unlock(&lock);
		return ETIMEDOUT;
	}
	sleeper.next = sleepers;
	sleepers = &sleeper;
	pthread_mutex_unlock(mutex);
	count_running(-1);
	while (!sleeper.is_woken)
		__real_pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
	pthread_mutex_lock(mutex);
	return sleeper.outcome; // NOLINT(*.StackAddressEscape): wake() has taken it off the list
}

static int wake_waiters(const pthread_cond_t *condition, size_t max)
{
	pthread_mutex_lock(&lock);
	for (struct sleeper **link = &sleepers; *link && max;) {
		if ((*link)->condition == condition) {
			wake(link, 0);
			max--;
		} else {
			link = &(*link)->next;
		}
	}
	return pthread_mutex_unlock(&lock);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	return sleep_until(condition, mutex, INT64_MAX);
}

/* The daemon's conditions all use the monotonic clock. */
int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				  const struct timespec *deadline)
{
	return sleep_until(condition, mutex, timespec_ns(*deadline));
}

int __wrap_pthread_cond_signal(pthread_cond_t *condition)
{
	return wake_waiters(condition, 1);
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
	return wake_waiters(condition, SIZE_MAX);
}

static void count_thread(int change)
{
	pthread_mutex_lock(&lock);
	count_running(change);
	pthread_mutex_unlock(&lock);
}

static void *run_thread(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);
	void *result = start.run(start.argument);

	count_thread(-1);
	return result;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument)
{
	struct thread_start *start = ecalloc(1, sizeof(*start));

	*start = (struct thread_start){ run, argument };
	count_thread(1);
	if (__real_pthread_create(thread, attributes, run_thread, start) != 0)
		abort();
	return 0;
}

/* The simulated machine always has a CPU to spare for the roll-up. The real one may not. */
int __wrap_setpriority(__priority_which_t which, id_t who, int priority)
{
	(void)which;
	(void)who;
	(void)priority;
	return 0;
}

void simulated_settle(void)
{
	pthread_mutex_lock(&lock);
	while (running > 1)
		__real_pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
}
// NOLINTEND(bugprone-reserved-identifier)

int64_t simulated_now(void)
{
	return now;
}

void simulated_advance(int64_t nanoseconds)
{
	pthread_mutex_lock(&lock);
	now += nanoseconds;
	for (struct sleeper **link = &sleepers; *link;) {
		if ((*link)->deadline <= now)
			wake(link, ETIMEDOUT);
		else
			link = &(*link)->next;
	}
	pthread_mutex_unlock(&lock);
}

int64_t simulated_until_timeout(void)
{
	int64_t first = INT64_MAX;

	pthread_mutex_lock(&lock);
	for (const struct sleeper *sleeper = sleepers; sleeper; sleeper = sleeper->next)
		first = MIN(first, sleeper->deadline);
	pthread_mutex_unlock(&lock);
	return first == INT64_MAX ? first : first - now;
}

void simulated_step_wall_clock(int64_t nanoseconds)
{
	wall_offset += nanoseconds;
}
