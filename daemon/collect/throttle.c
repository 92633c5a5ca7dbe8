#include "daemon/collect/throttle.h"

#include <sys/resource.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"

#define STEP (5 * SECOND)
/* A cold start and a roll-up take some seconds, which fewer samples would not save. */
#define SMALLEST_BURST (5 * SECOND)
#define LAST_LEVEL 7
#define LAST_LEVEL_FOR_MEMORY 3 /* little of it depends on the rate */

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
	struct usage usage = { clock_monotonic(), cpu_of(RUSAGE_SELF) + cpu_of(RUSAGE_CHILDREN),
			       0 };

	if (!failed(file_read(AT_FDCWD, "/proc/self/statm", 256, &text)))
		usage.memory = (uint64_t)strtoull(buf_text(&text) + strcspn(buf_text(&text), " "),
						  NULL, 10) *
			       (uint64_t)getpagesize();
	return usage;
}

bool throttle_step(struct throttle *g, struct usage now)
{
	unsigned level = g->level;

	if (!g->last.time)
		g->last = now;
	if (now.time - g->last.time < STEP)
		return false;
	int64_t burst = MAX((int64_t)(g->cores * MINUTE), SMALLEST_BURST);
	int64_t allowed = (int64_t)(g->cores * (double)(now.time - g->last.time));
	int64_t excess = g->cores > 0 ? now.cpu - g->last.cpu - allowed : 0;
	bool is_large = g->memory && now.memory > g->memory;

	g->debt = MIN(MAX(g->debt + excess, 0), burst);
	g->last = now;
	if ((g->debt == burst && excess > 0) || (is_large && level < LAST_LEVEL_FOR_MEMORY))
		g->level += level < LAST_LEVEL;
	else if (level && g->debt < burst / 2 && (!g->memory || now.memory < g->memory / 10 * 9))
		g->level--;
	return g->level != level;
}
