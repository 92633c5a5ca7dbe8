/* The events in which a daemon stores what the kernel counts for each service. Nothing is sampled:
 * a slice has one row for each service and event whose value is not zero. Every weight is a sum
 * over time, so that it stays right when slices are merged. */
#pragma once

#include "libbase/util.h"

enum db_usage {
	DB_USAGE_MEMORY,    /* anonymous memory, in KiB times seconds */
	DB_USAGE_OOM_KILLS, /* processes that the kernel killed for lack of memory */
	/* The rest are nanoseconds, and are counted by cgroup. */
	DB_USAGE_THROTTLED,
	DB_USAGE_CPU_PRESSURE,
	DB_USAGE_IO_PRESSURE,
	DB_USAGE_MEMORY_PRESSURE,
	DB_USAGE_COUNT
};

static const char *const db_usage_events[DB_USAGE_COUNT] = { "memory-used", "oom-kills",
							     "throttled",   "cpu-pressure",
							     "io-pressure", "memory-pressure" };

#define DB_USAGE_IMAGE "[no code]" /* the image of those rows */

static inline bool db_is_usage(const char *event)
{
	for (size_t i = 0; i < DB_USAGE_COUNT; i++) {
		if (streq(event, db_usage_events[i]))
			return true;
	}
	return false;
}
