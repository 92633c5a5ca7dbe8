/* Splits a profile over time into a series for each function, image and application. */
#pragma once

#include "pp/profile/profile.h"

enum trend_kind {
	TREND_FUNCTION,
	TREND_IMAGE,
	TREND_APP,
	TREND_KINDS
};

/* Consecutive time steps, merged until they have enough samples to measure a share. */
struct point {
	int64_t start, end, covered;
	struct count count;
};

struct trend {
	enum trend_kind kind;
	uint32_t name;	 /* the same across builds; a number in the trends' `names` */
	uint32_t script; /* like `name`, for the file of a language's function; or 0 */
	uint32_t path;	 /* the path of its latest image or application */
	uint32_t file;	 /* the latest path of `script`, in the profile's strings */
	uint32_t latest; /* the time step that `path` and `file` come from */
	bool is_named;
	size_t first, end; /* its range in `counts` */
};

/* A zeroed struct is empty. */
struct trends {
	VEC(struct point) points;
	struct strpool names;
	SET(struct trend) list;
	uint32_t *of_locations, *of_images; /* the trend that each of the profile's counts for */
	SET(struct trend_count) counts;	    /* by trend, then by point */
};

/* What one trend had at one point. */
struct trend_count {
	uint32_t point, trend;
	struct count count;
};

static inline double trend_count_percent(const struct trends *trends,
					 const struct trend_count *entry)
{
	return count_percent(entry->count, trends->points.at[entry->point].count);
}

void trends_build(const struct profile *profile, struct trends *out);
/* Returns the trend's share at each point. The caller frees the array. */
double *trend_shares(const struct trends *trends, const struct trend *trend);
/* Sums a trend over the points in [from, to). If `trend` is NULL, sums all samples. */
struct count trend_sum(const struct trends *trends, const struct trend *trend, size_t from,
		       size_t to);
void trends_release(struct trends *trends);
