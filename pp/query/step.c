#include "pp/query/step.h"

#include "libbase/clock.h"

/* With this many samples, a week has steps of 5 min, which the summaries of its days hold. */
#define VERY_MANY_SAMPLES 1000000000
#define MOST_STEPS_THEN 2160

static int64_t choose_step(const struct coverage *coverage, size_t max)
{
	static const int64_t steps[] = { SECOND,      2 * SECOND,  5 * SECOND,	10 * SECOND,
					 20 * SECOND, 30 * SECOND, MINUTE,	2 * MINUTE,
					 5 * MINUTE,  10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
					 HOUR,	      3 * HOUR,	   6 * HOUR,	12 * HOUR };
	int64_t least = (coverage->end - coverage->start) / (int64_t)max;

	if (coverage->hosts > 1) /* the hosts' slices do not begin together */
		least = MAX(least, coverage->host_time / (int64_t)coverage->slices * 9 / 10);
	else if (coverage->slices <= max)
		return MILLISECOND;
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		if (steps[i] >= least)
			return steps[i];
	}
	return (least / DAY + 1) * DAY;
}

static void choose_event(struct selection *selection, const struct profile *overview,
			 struct texts *notes)
{
	const struct event_total *chosen = overview->events.at;

	if (overview->events.len < 2)
		return;
	vec_each(event, &overview->events) {
		if (!event_is_cpu(overview, chosen) && event_is_cpu(overview, event))
			chosen = event;
	}
	texts_release(&selection->events);
	texts_add(&selection->events, "%s", profile_text(overview, chosen->name));
	texts_add(notes, "this is about %s; --event chooses another of the %zu events",
		  *selection->events.at, overview->events.len);
}

struct error *overview_load(struct query *query, size_t max_steps, struct symbolizer *symbolizer,
			    struct profile *out)
{
	struct db_range *range = &query->selection.range;

	query->needs = (struct needs){ .totals_only = true };
	TRY(query_run(query, symbolizer, out));
	query->step = SECOND;
	if (!out->coverage.slices)
		return NULL;
	range->until = MIN(range->until, out->coverage.end); /* a daemon may add more meanwhile */
	vec_each(event, &out->events) {
		if (event->all.samples >= VERY_MANY_SAMPLES && !query->selection.source)
			max_steps = MIN(max_steps, MOST_STEPS_THEN);
	}
	query->step = choose_step(&out->coverage, max_steps);
	query->is_lenient = true;
	choose_event(&query->selection, out, symbolizer->notes);
	return NULL;
}
