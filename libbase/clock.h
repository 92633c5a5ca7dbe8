/* Clocks and units of time. All times are in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)

/* Adds two non-negative durations, saturating at INT64_MAX. */
static inline int64_t duration_sum(int64_t a, int64_t b)
{
	return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static inline int64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec ns_timespec(int64_t ns)
{
	return (struct timespec){ ns / SECOND, ns % SECOND };
}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

/* The clock that stamps the kernel's records. */
static inline int64_t clock_monotonic(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_wall(void)
{
	return clock_ns(CLOCK_REALTIME);
}

/* Returns the wall clock's time minus the monotonic clock's. */
static inline int64_t clock_wall_offset(void)
{
	for (;;) {
		int64_t before = clock_monotonic();
		int64_t wall = clock_wall();

		if (clock_monotonic() - before < MILLISECOND) /* else we were preempted */
			return wall - before;
	}
}

/* Returns how far file timestamps can lag behind the wall clock: two kernel ticks. */
static inline int64_t clock_file_lag(void)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return 2 * timespec_ns(tick);
}
