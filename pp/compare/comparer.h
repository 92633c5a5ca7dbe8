/* The rows of a comparison: how they are matched between the sides, and how sure each change is. */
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
	uint32_t callee; /* in a tree of callers: the row that this one called, plus one; or 0 */
	uint32_t depth;
};

/* A zeroed struct is empty. */
struct comparison {
	VEC(struct difference) totals; /* one for each event that both sides have */
	VEC(struct difference)
	rows; /* by event, the largest change first, each before its callers */
	struct strpool texts;
};

struct comparer {
	const struct profile **profiles;
	const struct key_list *keys;
	bool has_scripts; /* each group has one more value, from keys_add_script() */
	struct comparison *out;
	size_t first_row;	     /* of the event that is being compared */
	struct strpool paths[SIDES]; /* the base names that each side has */
	struct strpool identities;   /* the identity of each row, in the order of the rows */
};

static inline struct difference *comparer_total(const struct comparer *c)
{
	return &c->out->totals.at[c->out->totals.len - 1];
}

/* Returns the position of the row for a group's values, adding the row if it is new. */
uint32_t comparer_row(struct comparer *c, enum side side, const struct group *group,
		      uint32_t callee);
/* Computes the changes of the rows from `first` on, once they have their counts. */
void comparer_weigh(struct comparer *c, size_t first);
