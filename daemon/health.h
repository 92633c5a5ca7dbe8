/* The daemon's answer to `everprof status`. */
#pragma once

#include "daemon/collector.h"

/* Appends pairs of a name and a value. `started` is on the monotonic clock. */
void health_report(struct collector *collector, int64_t started, struct buf *pairs);
/* "cpu-clock at 99 Hz on 8 CPUs", with the cgroup and any fall-back; to be freed. */
char *health_summary(const struct collector_status *status);
