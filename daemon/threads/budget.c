#include "daemon/threads/budget.h"

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/threads/condition.h"
#include "libbase/clock.h"

/* For the program itself, its threads and small tables, and idle workers. */
#define FIXED (UINT64_C(16) << 20)
/* With less than this, hardly a binary could be read. So a tiny cap is not kept. */
#define SMALLEST_POOL (UINT64_C(32) << 20)
/* A loan leaves this part of the pool free, so that other uses can still grow. */
#define HEADROOM 16

/* The pool is the cap without the rings and FIXED. Each use is guaranteed the pool divided by
 * `least`, and never gets more than the pool divided by `most`. */
static const struct {
	uint64_t least, most;
} divisors[BUDGET_USES] = {
	[BUDGET_TABLES] = { 32, 2 },	 [BUDGET_STACKS] = { 16, 3 },
	[BUDGET_HELD] = { 64, 4 },	 [BUDGET_MAPPINGS] = { 32, 4 },
	[BUDGET_OPEN_SLICE] = { 32, 8 }, [BUDGET_PENDING] = { 64, 4 },
	[BUDGET_BACKLOG] = { 32, 4 },	 [BUDGET_SEAL] = { 32, 3 },
	[BUDGET_ROLLUP] = { 32, 3 },	 [BUDGET_JIT] = { 64, 2 },
	[BUDGET_FUNCTIONS] = { 64, 4 },	 [BUDGET_LINES] = { 64, 8 },
	[BUDGET_WORKERS] = { 8, 1 },
};

static _Atomic uint64_t whole, used[BUDGET_USES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned;

__attribute__((constructor)) static void make_condition(void)
{
	condition_init(&returned);
}

void budget_set_cap(uint64_t cap)
{
	whole = cap;
}

void budget_set(enum budget_use use, uint64_t bytes)
{
	atomic_store_explicit(&used[use], bytes, memory_order_relaxed);
}

uint64_t budget_used(enum budget_use use)
{
	return used[use];
}

static uint64_t pool_size(void)
{
	uint64_t cap = whole;
	uint64_t taken = FIXED + used[BUDGET_RINGS];

	return cap ? MAX(cap - MIN(cap, taken), SMALLEST_POOL) : UINT64_MAX;
}

uint64_t budget_share(enum budget_use use)
{
	return pool_size() / divisors[use].most;
}

/* The uses in the mask `ignored` count only with what they are guaranteed. */
static uint64_t limit_without(enum budget_use use, unsigned ignored)
{
	uint64_t pool = pool_size();
	uint64_t others = 0;

	for (enum budget_use other = BUDGET_RINGS + 1; other < BUDGET_USES; other++) {
		uint64_t bytes = ignored >> other & 1 ? 0 : used[other];

		others += other == use ? 0 : MAX(bytes, pool / divisors[other].least);
	}
	return MIN(MAX(pool - MIN(pool, others), pool / divisors[use].least),
		   pool / divisors[use].most);
}

uint64_t budget_limit(enum budget_use use)
{
	return limit_without(use, 0);
}

uint64_t budget_lasting_limit(enum budget_use use)
{
	return limit_without(use, 1 << BUDGET_STACKS | 1 << BUDGET_HELD | 1 << BUDGET_PENDING |
					  1 << BUDGET_WORKERS);
}

/* Call with the lock held. */
static uint64_t free_for_workers(void)
{
	uint64_t pool = pool_size();
	uint64_t limit = budget_limit(BUDGET_WORKERS);
	uint64_t lent = used[BUDGET_WORKERS];

	limit = MAX(limit - pool / HEADROOM, pool / divisors[BUDGET_WORKERS].least);
	return limit - MIN(limit, lent);
}

uint64_t budget_borrow(uint64_t least, uint64_t most, int64_t timeout)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + timeout);

	pthread_mutex_lock(&lock);
	/* Waiting can bring back only what others have borrowed. */
	while (used[BUDGET_WORKERS] && free_for_workers() < least &&
	       !pthread_cond_timedwait(&returned, &lock, &deadline))
		continue;
	uint64_t bytes = free_for_workers();

	bytes = used[BUDGET_WORKERS] && bytes < least ? 0 : MIN(bytes, most);
	used[BUDGET_WORKERS] += bytes;
	pthread_mutex_unlock(&lock);
	return bytes;
}

void budget_return(uint64_t bytes)
{
	pthread_mutex_lock(&lock);
	used[BUDGET_WORKERS] -= bytes;
	pthread_cond_broadcast(&returned);
	pthread_mutex_unlock(&lock);
}
