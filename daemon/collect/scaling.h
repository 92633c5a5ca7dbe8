/* What the samples of one event in one slice stand for. */
#pragma once

#include "libdb/format/log.h"

/* The CPU time that an event's samples stand for in their slice. */
uint64_t stats_cpu_time(const struct db_event_stats *stats, const struct db_slice *slice);
/* Where events took turns on the counters, each sample also stands for the time without one. */
void stats_scale_for_multiplexing(struct db_batch *batch, struct db_event_stats *stats);
