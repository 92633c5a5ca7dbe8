/* The kinds of summary: what each keeps apart, and how long its slices are in each kind of period.
 * None has pids, threads or CPUs. */
#pragma once

#include "libdb/summary/period.h"

enum db_code_detail {
	DB_BY_APP, /* no code, and of a context only its event, application and labels */
	DB_BY_IMAGE,
	DB_BY_FUNCTION, /* see db_keeps_unnamed() */
	DB_BY_ADDRESS,
	DB_BY_TASK, /* also pids, threads and CPUs, which only an epoch's own rows have */
};

struct db_grain {
	enum db_code_detail code;
	bool has_callers;
};

/* From the smallest to the largest. The values are stored: append to them only. */
enum db_summary_kind {
	DB_SUMMARY_APPS,
	DB_SUMMARY_IMAGES,
	DB_SUMMARY_FUNCTIONS,
	DB_SUMMARY_ADDRESSES,
	DB_SUMMARY_STACKS,
	DB_SUMMARY_ADDRESS_STACKS,
	DB_SUMMARY_KINDS
};

extern const struct db_summary_shape {
	const char *name;
	struct db_grain grain;
	/* Slices that start in the same span of this length are merged. With 0, periods of that
	 * kind have no such summary. */
	int64_t widths[DB_PERIOD_KINDS];
} db_summary_shapes[DB_SUMMARY_KINDS];

/* Whether a summary by function keeps the image's unnamed addresses apart. In a stripped program,
 * they would be most of its rows. So it has one row for them all, and is of no use to a reader that
 * has found a debug file since. */
static inline bool db_keeps_unnamed(const struct db_image *image)
{
	return image->flags & (DB_IMAGE_ALL_SYMBOLS | DB_IMAGE_NAMES_MISSING);
}
