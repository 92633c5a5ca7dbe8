#include "daemon/threads/housekeeping.h"

#include <pthread.h>

#include "daemon/threads/condition.h"
#include "libbase/clock.h"

/* The CPU time that may be used at once, after a quiet spell. An hour's roll-up needs less. */
#define BURST (2 * SECOND)
/* Copies cannot be paced. Without this bound, many of them would hold up roll-ups for hours. */
#define MAX_DEBT (3 * BURST)
/* A thread works in spells, so that it does not wake for every little allowance. */
#define SPELL (20 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static double allowed;
static int64_t charged;
static int64_t debt; /* what was charged, less what was allowed since */
static int64_t settled_at;

__attribute__((constructor)) static void make_condition(void)
{
	condition_init(&changed);
}

/* Call with the lock held. */
static void settle(void)
{
	int64_t now = clock_monotonic();

	debt = allowed > 0 ? MAX(debt - (int64_t)(allowed * (double)(now - settled_at)), 0) : 0;
	settled_at = now;
}

void housekeeping_allow(double cores)
{
	pthread_mutex_lock(&lock);
	settle();
	allowed = cores;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

void housekeeping_charge(void)
{
	static _Thread_local int64_t before;
	int64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;

	before += used;
	pthread_mutex_lock(&lock);
	settle();
	charged += used;
	debt = MIN(debt + used, MAX_DEBT);
	pthread_mutex_unlock(&lock);
}

int64_t housekeeping_cpu(void)
{
	pthread_mutex_lock(&lock);
	int64_t cpu = charged;

	pthread_mutex_unlock(&lock);
	return cpu;
}

void housekeeping_pace(const atomic_bool *is_cancelled)
{
	housekeeping_charge();
	pthread_mutex_lock(&lock);
	while (allowed > 0 && debt > BURST && !*is_cancelled) {
		double wait = MIN((double)(debt - BURST + SPELL) / allowed, HOUR);
		struct timespec deadline = ns_timespec(settled_at + (int64_t)wait);

		pthread_cond_timedwait(&changed, &lock, &deadline);
		settle();
	}
	pthread_mutex_unlock(&lock);
}

void housekeeping_wake(void)
{
	pthread_mutex_lock(&lock);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}
