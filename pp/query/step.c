#include "pp/query/step.h"

#include "libbase/clock.h"

static int64_t choose_step(const struct coverage *coverage, size_t most)
{
	static const int64_t steps[] = { SECOND,      2 * SECOND,  5 * SECOND,	10 * SECOND,
					 20 * SECOND, 30 * SECOND, MINUTE,	2 * MINUTE,
					 5 * MINUTE,  10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
					 HOUR,	      3 * HOUR,	   6 * HOUR,	12 * HOUR };
	int64_t least = (coverage->end - coverage->start) / (int64_t)most;

	if (coverage->hosts > 1) /* whose slices do not begin together */
		least = MAX(least, coverage->host_time / (int64_t)coverage->slices * 9 / 10);
	else if (coverage->slices <= most)
		return MILLISECOND;
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		if (steps[i] >= least)
			return steps[i];
	}
	return (least / DAY + 1) * DAY;
}

static void choose_event(struct selection *selection, struct profile *survey)
{
	const struct event_total *chosen = survey->events.at;

	if (survey->events.len < 2)
		return;
	vec_each(event, &survey->events) {
		if (!event_is_cpu(survey, chosen) && event_is_cpu(survey, event))
			chosen = event;
	}
	texts_release(&selection->events);
	texts_add(&selection->events, "%s", profile_text(survey, chosen->name));
	texts_add(&survey->notes, "this is about %s; --event chooses another of the %zu events",
		  *selection->events.at, survey->events.len);
}

struct error *survey_load(struct query *query, size_t most_steps, struct profile *out)
{
	struct db_range *range = &query->selection.range;

	query->needs = NEED_NO_CELLS;
	TRY(profile_load(query, out));
	query->step = SECOND;
	if (!out->coverage.slices)
		return NULL;
	range->until = MIN(range->until, out->coverage.end); /* a daemon may add more meanwhile */
	query->step = choose_step(&out->coverage, most_steps);
	query->is_lenient = true;
	choose_event(&query->selection, out);
	return NULL;
}

struct error *survey_ask(struct profile *survey, struct query *copy, struct profile *out)
{
	struct error *err = profile_load(copy, out);

	vec_each(note, &out->notes)
		texts_add_once(&survey->notes, "%s", *note);
	texts_release(&out->notes);
	return err;
}
