/* What the samples of one event in one slice stand for. */
#pragma once

#include "libdb/format/log.h"

/* The CPU time that an event's samples stand for in their slice. */
uint64_t tally_cpu_time(const struct db_tally *tally, const struct db_slice *slice);
/* Where events took turns on the counters, each sample also stands for the time without one. */
void tally_scale_for_multiplexing(struct db_batch *batch, struct db_tally *tally);
