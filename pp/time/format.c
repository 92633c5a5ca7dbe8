#include "pp/time/format.h"

#include "libbase/clock.h"

static struct tm local(int64_t time)
{
	time_t seconds = time / SECOND;
	struct tm fields = { 0 };

	localtime_r(&seconds, &fields);
	return fields;
}

static void put_fields(struct buf *out, const struct tm *at, bool with_date)
{
	if (with_date)
		buf_printf(out, "%04d-%02d-%02d ", at->tm_year + 1900, at->tm_mon + 1, at->tm_mday);
	buf_printf(out, "%02d:%02d:%02d", at->tm_hour, at->tm_min, at->tm_sec);
}

void put_time(struct buf *out, int64_t time)
{
	struct tm at = local(time);

	put_fields(out, &at, true);
	if (time % SECOND >= MILLISECOND)
		buf_printf(out, ".%03d", (int)(time % SECOND / MILLISECOND));
}

void put_time_range(struct buf *out, int64_t start, int64_t end)
{
	struct tm from = local(start);
	struct tm to = local(end + SECOND - 1); /* so that the range shown holds the real one */

	put_fields(out, &from, true);
	if (from.tm_gmtoff != to.tm_gmtoff)
		buf_printf(out, " %s", from.tm_zone);
	buf_puts(out, " to ");
	put_fields(out, &to, from.tm_year != to.tm_year || from.tm_yday != to.tm_yday);
	buf_printf(out, " %s", to.tm_zone ? to.tm_zone : "");
}

long zone_offset(int64_t time)
{
	return local(time).tm_gmtoff;
}

int64_t step_start(int64_t time, int64_t step)
{
	int64_t offset = local(time).tm_gmtoff * SECOND;
	int64_t start = time - (time + offset + DAY * (time < DAY)) % step;

	/* A day on which the clocks change is still one step. */
	if (step % DAY == 0)
		start += offset - local(start).tm_gmtoff * SECOND;
	return MAX(start, 0);
}
