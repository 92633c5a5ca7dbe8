/* Formats wall times, and aligns them to steps. Local time follows TZ. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

/* 2026-12-25 03:10:00, with milliseconds where it has any. */
void put_time(struct buf *out, int64_t time);
/* 2026-12-25 03:10:00 to 03:14:00 UTC */
void put_time_range(struct buf *out, int64_t start, int64_t end);
/* Returns the offset of local time, in seconds east of UTC. */
long zone_offset(int64_t time);
/* Returns the start of the step that holds `time`. Steps of hours and days are aligned to local
 * midnight. */
int64_t step_start(int64_t time, int64_t step);
