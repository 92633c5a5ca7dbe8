#include "daemon/collect/throttle.h"

#include <sys/resource.h>

#include "daemon/threads/housekeeping.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

#define STEP (5 * SECOND)
/* A cold start and a seal take some seconds, which fewer samples would not save. */
#define SMALLEST_BURST (5 * SECOND)
#define LAST_LEVEL 7
#define LAST_LEVEL_FOR_MEMORY 3 /* little memory depends on the rate */

static int64_t cpu_of(int who)
{
	struct rusage usage = { 0 };

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

struct usage usage_now(void)
{
	scoped(buf_release) struct buf text = { 0 };
	struct usage usage = { .time = clock_monotonic(),
			       .cpu = cpu_of(RUSAGE_SELF) + cpu_of(RUSAGE_CHILDREN),
			       .housekeeping = housekeeping_cpu(),
			       .collecting = cpu_of(RUSAGE_THREAD) };

	if (!failed(file_read(AT_FDCWD, "/proc/self/statm", 256, &text)))
		usage.memory = (uint64_t)strtoull(buf_text(&text) + strcspn(buf_text(&text), " "),
						  NULL, 10) *
			       (uint64_t)getpagesize();
	return usage;
}

bool throttle_step(struct throttle *throttle, struct usage now)
{
	unsigned level = throttle->level;

	if (!throttle->last.time)
		throttle->last = now;
	if (now.time - throttle->last.time < STEP)
		return false;
	struct usage spent = { now.time - throttle->last.time, now.cpu - throttle->last.cpu,
			       now.memory, now.housekeeping - throttle->last.housekeeping,
			       now.collecting - throttle->last.collecting };
	int64_t burst = MAX((int64_t)(throttle->cores * MINUTE), SMALLEST_BURST);
	int64_t allowed = (int64_t)(throttle->cores * (double)spent.time);
	int64_t excess = throttle->cores > 0 ? spent.cpu - spent.housekeeping - allowed : 0;
	bool is_large = throttle->memory && now.memory > throttle->memory;

	throttle->debt = MIN(MAX(throttle->debt + excess, 0), burst);
	throttle->last = now;
	throttle->spent = spent;
	bool is_costly = throttle->debt == burst && excess > 0;

	if (is_costly || (is_large && level < LAST_LEVEL_FOR_MEMORY)) {
		throttle->level += level < LAST_LEVEL;
		throttle->is_for_memory = !is_costly;
	} else if (level && throttle->debt < burst / 2 &&
		   (!throttle->memory || now.memory < throttle->memory / 10 * 9)) {
		throttle->level--;
	}
	return throttle->level != level;
}

double throttle_spare_cores(const struct throttle *throttle)
{
	const struct usage *spent = &throttle->spent;
	double used = (double)(spent->cpu - spent->housekeeping) / (double)MAX(spent->time, 1);

	/* Housekeeping must not stop altogether, or the size cap would delete history. */
	return MIN(MAX(throttle->cores - used, throttle->cores / 10), throttle->cores);
}
