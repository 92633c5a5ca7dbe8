#include "libdb/summary/period.h"

#include <stdio.h>

#include "libbase/clock.h"

#define SMALLEST_PERIOD (48 << 10)

static const struct {
	const char *name;
	int64_t length;
} kinds[DB_PERIOD_KINDS] = {
	[DB_PERIOD_EPOCH] = { "epoch", 1 },	   [DB_PERIOD_HOUR] = { "hour", HOUR },
	[DB_PERIOD_DAY] = { "day", DAY },	   [DB_PERIOD_WEEK] = { "week", WEEK },
	[DB_PERIOD_MONTH] = { "month", 4 * WEEK },
};

struct db_period db_period_from(enum db_period_kind kind, const struct db_epoch *first,
				const struct db_epoch *end)
{
	struct db_period period = { kind, first, first == end ? end : first + 1 };
	int64_t length = kinds[kind].length;

	while (kind != DB_PERIOD_EPOCH && period.end != end && period.end->run == first->run &&
	       period.end->start / length == first->start / length)
		period.end++;
	return period;
}

int64_t db_period_start(const struct db_period *period)
{
	return period->first->start - period->first->start % kinds[period->kind].length;
}

int64_t db_period_end(const struct db_period *period)
{
	return MIN(db_period_start(period), DB_LATEST_TIME) + kinds[period->kind].length;
}

bool db_period_goes_on(const struct db_period *period, const struct db_manifest *manifest,
		       int64_t now)
{
	return period->end == db_epochs_end(manifest) && period->first->run == manifest->log_run &&
	       now < db_period_end(period);
}

uint64_t db_period_bytes(const struct db_period *period)
{
	uint64_t bytes = 0;

	for (const struct db_epoch *epoch = period->first; epoch < period->end; epoch++)
		bytes += epoch->bytes;
	return bytes;
}

bool db_period_needs_file(const struct db_period *period)
{
	/* A rolled-up epoch has long slices, so the summaries of its hour serve as well. */
	if (period->kind == DB_PERIOD_EPOCH && period->first->level != DB_LEVEL_SEALED)
		return false;
	return db_period_bytes(period) >= SMALLEST_PERIOD;
}

bool db_period_has_totals(const struct db_period *period)
{
	for (const struct db_epoch *epoch = period->first; epoch < period->end; epoch++) {
		if (epoch->level != DB_LEVEL_SEALED)
			return true;
	}
	return false;
}

/* An epoch that replaces others has a higher number, and one that is deleted lowers the count. */
struct db_path db_period_path(const struct db_period *period)
{
	struct db_path path;
	uint64_t highest = 0;

	for (const struct db_epoch *epoch = period->first; epoch < period->end; epoch++)
		highest = MAX(highest, epoch->number);
	snprintf(path.text, sizeof(path.text), DB_SUMMARIES "/%s-%" PRIu64 "-%" PRIu64 "-%u",
		 kinds[period->kind].name, period->first->first_slice, highest,
		 (unsigned)(period->end - period->first));
	return path;
}
