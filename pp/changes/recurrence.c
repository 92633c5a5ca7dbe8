#include "pp/changes/recurrence.h"

#define FAR_LONGER 5
#define SHORTEST_EPISODE 18 /* the fewest points between a crossing and the crossing back */
#define SHORTEST_RUN 8
#define NEAR 3
#define PURE 0.7

/* Consecutive points on one side of the middle between two levels. Runs alternate between sides. */
struct run {
	size_t from, to;
	size_t own; /* its length without the absorbed visits to the other side */
};

struct runs {
	struct run *at;
	size_t len, cap;
};

static size_t length(const struct run *run)
{
	return run->to - run->from;
}

/* A share near the middle stays on the side where it was. */
static void list_runs(const struct series *series, const struct step_in_series *step,
		      struct runs *out)
{
	double middle = (step->before + step->after) / 2;
	double margin = fabs(step->after - step->before) / 4;
	bool is_high = series->shares[0] > middle;

	vec_add(out, { 0 });
	for (size_t i = 0; i < series->count; i++) {
		if (is_high ? series->shares[i] < middle - margin
			    : series->shares[i] > middle + margin) {
			is_high = !is_high;
			vec_add(out, { .from = i });
		}
		out->at[out->len - 1].to = i + 1;
		out->at[out->len - 1].own++;
	}
}

/* Merges each run of at most `up_to` points into its neighbours. Returns the length of the longest
 * run that was merged. */
static size_t absorb(struct runs *runs, size_t up_to)
{
	size_t longest = 0;
	size_t kept = 0;

	for (size_t i = 0; i < runs->len; i++) {
		struct run run = runs->at[i];
		struct run *next = i + 1 < runs->len ? &runs->at[i + 1] : NULL;

		if (length(&run) > up_to || (!kept && !next)) {
			runs->at[kept++] = run;
			continue;
		}
		longest = MAX(longest, length(&run));
		struct run *into = kept ? &runs->at[kept - 1] : next;

		into->own += length(&run) - run.own + (kept && next ? next->own : 0);
		into->from = MIN(into->from, run.from);
		into->to = next ? next->to : run.to;
		i += kept && next;
	}
	runs->len = kept;
	return longest;
}

static bool stands_out(const struct runs *runs, size_t visits, struct step_in_series *step)
{
	if (runs->len > 3 || (runs->len == 3 && length(&runs->at[1]) < SHORTEST_EPISODE))
		return false;
	vec_each(run, runs) {
		if (length(run) < MAX(SHORTEST_RUN, FAR_LONGER * visits) ||
		    (double)run->own < PURE * (double)length(run))
			return false;
	}
	for (const struct run *run = runs->at + 1; run < runs->at + runs->len; run++) {
		if (run->from + NEAR + visits < step->at || run->from > step->at + NEAR + visits ||
		    step->at <= run[-1].from || step->at >= run->to)
			continue;
		step->from = run[-1].from;
		step->to = run->to;
		return true;
	}
	return false;
}

bool step_is_novel(const struct series *series, struct step_in_series *step)
{
	scoped(vec_free) struct runs runs = { 0 };
	size_t visits = 0;

	list_runs(series, step, &runs);
	for (size_t up_to = 1; runs.len > 1; up_to += 1 + up_to / 4) {
		if (stands_out(&runs, visits, step))
			return true;

		size_t longest = absorb(&runs, up_to);

		visits = MAX(visits, longest);
	}
	return false;
}
