/* What changed from one profile to another, and whether sampling alone could explain it. */
#pragma once

#include "pp/group/group.h"

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDES
};

/* A change with its confidence interval. */
struct change {
	double value, low, high;
};

struct difference {
	const char *event;
	const char *values[MAX_KEYS]; /* as the new side has them, if it does; NULL if unknown */
	struct count counts[SIDES];
	double percent[SIDES];
	double cost[SIDES];    /* in the comparison's unit */
	struct change share;   /* in points */
	struct change growth;  /* of the cost */
	double growth_percent; /* its lower bound, against the whole cost of the base */
	enum {
		IN_SECONDS,
		IN_CORES,
		IN_EVENTS,
		IN_EVENTS_A_SECOND
	} unit;
	bool is_per_host; /* of a total: a side has several */
	bool is_significant;
};

/* All zeroes is empty. */
struct comparison {
	VEC(struct difference) totals; /* one for each event that both have */
	VEC(struct difference) rows;   /* by event, the largest change first */
	struct strpool texts;
};

MUST_USE struct error *compare_profiles(const struct profile *profiles[SIDES],
					const struct key_list *keys, struct comparison *out);
void comparison_release(struct comparison *comparison);
