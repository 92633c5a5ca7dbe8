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
	const char *values[MAX_KEYS]; /* from the new side if it has the row; NULL if unknown */
	const char *source;	      /* the file of a language's function; or NULL */
	struct count counts[SIDES];
	double percent[SIDES];
	double cost[SIDES];   /* in `unit` */
	struct change share;  /* in percentage points */
	struct change growth; /* the change of the cost */
	/* The lower bound of `growth`, in percent of the base's total cost. */
	double growth_percent;
	enum {
		IN_SECONDS,
		IN_CORES,
		IN_EVENTS,
		IN_EVENTS_A_SECOND
	} unit;
	bool is_per_host; /* only in a total: a side has several hosts */
	bool is_significant;
};

/* A zeroed struct is empty. */
struct comparison {
	VEC(struct difference) totals; /* one for each event that both sides have */
	VEC(struct difference) rows;   /* by event, the largest change first */
	struct strpool texts;
};

MUST_USE struct error *compare_profiles(const struct profile *profiles[SIDES],
					const struct key_list *keys, struct comparison *out);
void comparison_release(struct comparison *comparison);
