/* A period is a run of neighbouring epochs that began in the same hour, day, week or month of UTC,
 * or one epoch alone. Each period may have a file of summaries. Any change to its epochs changes
 * that file's name, so a reader never meets a stale one. */
#pragma once

#include "libdb/format/manifest.h"

/* Each lies within the next. */
enum db_period_kind {
	DB_PERIOD_EPOCH,
	DB_PERIOD_HOUR,
	DB_PERIOD_DAY,
	DB_PERIOD_WEEK,
	DB_PERIOD_MONTH, /* four weeks */
	DB_PERIOD_KINDS
};

struct db_period {
	enum db_period_kind kind;
	const struct db_epoch *first, *end; /* in a manifest */
};

/* Returns the period that begins with `first`, and ends at `end` or before. */
struct db_period db_period_from(enum db_period_kind kind, const struct db_epoch *first,
				const struct db_epoch *end);

/* Visits the periods of one kind among the epochs from `from` up to `to`. */
#define db_each_period(period, of_kind, from, to)                                               \
	for (struct db_period period = db_period_from(of_kind, from, to); period.first != (to); \
	     period = db_period_from(of_kind, period.end, to))

static inline const struct db_epoch *db_epochs_end(const struct db_manifest *manifest)
{
	return manifest->epochs.len ? manifest->epochs.at + manifest->epochs.len
				    : manifest->epochs.at;
}

/* The times at which its hour, day, week or month begins and ends. */
int64_t db_period_start(const struct db_period *period);
int64_t db_period_end(const struct db_period *period);
/* Whether more epochs may come for it. */
bool db_period_goes_on(const struct db_period *period, const struct db_manifest *manifest,
		       int64_t now);
uint64_t db_period_bytes(const struct db_period *period);
/* Whether the period is large enough to get a file. A smaller one is read at once anyway. */
bool db_period_needs_file(const struct db_period *period);
/* Whether any of its epochs was rolled up, and may have totals in finer slices than its rows. */
bool db_period_has_totals(const struct db_period *period);
/* The path of its file, relative to the database's directory. */
struct db_path db_period_path(const struct db_period *period);
