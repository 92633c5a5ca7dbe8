/* The daemon's answer to `everprof status`. */
#pragma once

#include "daemon/collect/collector.h"

struct daemon_status {
	int64_t started; /* on the monotonic clock */
	const char *config;
	char *config_error; /* why the last reload was refused, or NULL */
	uint64_t reloads;   /* including refused reloads */
};

/* Appends pairs of a name and a value. */
void status_report(struct collector *collector, const struct daemon_status *daemon_status,
		   struct buf *pairs);
/* Returns a text such as "cpu-clock at 99 Hz on 8 CPUs", to be freed. It also names the cgroup, and
 * says whether sampling is paused. */
char *status_summary(const struct collector_status *status);
