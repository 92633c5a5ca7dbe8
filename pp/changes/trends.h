/* A profile by time, as a series for each function, image and application. */
#pragma once

#include "pp/profile/profile.h"

enum trend_kind {
	TREND_FUNCTION,
	TREND_IMAGE,
	TREND_APP,
	TREND_KINDS
};

/* Moments, merged until they have enough samples to tell a share. */
struct point {
	int64_t start, end, covered;
	struct count count;
};

struct trend {
	enum trend_kind kind;
	uint32_t name;	 /* the same across builds; a number in the trends' `names` */
	uint32_t path;	 /* its latest image, or application */
	uint32_t latest; /* the moment of that */
	bool is_named;
	size_t first, end; /* in `parts` */
};

/* All zeroes is empty. */
struct trends {
	VEC(struct point) points;
	struct strpool names;
	SET(struct trend) list;
	SET(struct trend_part) parts; /* by trend, then by point */
};

struct trend_part {
	uint32_t point, trend;
	struct count count;
};

void trends_build(const struct profile *profile, struct trends *out);
/* One for each point, to be freed. */
double *trend_shares(const struct trends *trends, const struct trend *trend);
/* Over the points of [from, to). Without a trend, of all together. */
struct count trend_sum(const struct trends *trends, const struct trend *trend, size_t from,
		       size_t to);
void trends_release(struct trends *trends);
