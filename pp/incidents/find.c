#include "pp/incidents/find.h"

#include "libbase/clock.h"
#include "pp/incidents/detect.h"
#include "pp/incidents/explain.h"
#include "pp/incidents/gather.h"
#include "pp/incidents/wording.h"
#include "pp/query/step.h"

#define RECENT_SLICES 8640	      /* these are always searched one by one */
#define EARLIER_SLICES 360	      /* before the range, for the usual levels */
#define EARLIER_DAYS (2 * DAY + HOUR) /* in which a daily job has run twice before */
#define MOST_STEPS 65536
#define MOST_EARLIER_STEPS 3000 /* minutes, which summaries hold */
#define MOST_EXPLAINED 24

struct search {
	struct query query; /* of the range that was asked for, and of one event */
	struct symbolizer *symbolizer;
	struct incidents *out;
	int64_t start; /* of the earliest data that was read */
};

/* Searches from `since` on. Sets `step` to the width of the points. */
static struct error *search_from(struct search *s, int64_t since, size_t max_steps, int64_t *step)
{
	struct query query = s->query;
	scoped(profile_release) struct profile overview = { 0 };
	scoped(activity_release) struct activity activity = { 0 };

	query.selection.range.since = since;
	/* overview_load() may replace them. */
	query.selection.events = texts_copy(&s->query.selection.events);
	struct error *err =
		overview_load(&query, max_steps, s->symbolizer, &overview)
			?: activity_load(&overview, &s->out->services, s->symbolizer, &activity);

	texts_release(&query.selection.events);
	TRY(err);
	incidents_detect(&activity, overview.coverage.setup.cpus, overview.coverage.hosts, s->out);
	s->start = MIN(s->start, overview.coverage.start);
	*step = query.step;
	return NULL;
}

/* Of two findings of the same stretch, keeps the finer one, unless the stretch began before the
 * finer search could know the usual level. The first `wide` incidents are of the wider search. */
static void drop_repeats(struct incidents *incidents, size_t wide, int64_t fine_since)
{
	struct incident *all = incidents->list.at;

	for (size_t i = 0; i < wide; i++) {
		for (size_t k = wide; k < incidents->list.len && all[i].worst.until > fine_since;
		     k++) {
			if (all[i].service != all[k].service || all[i].measure != all[k].measure ||
			    !occurrences_overlap(&all[i].worst, &all[k].worst))
				continue;
			if (all[i].worst.since >= fine_since)
				all[i].times.len = 0;
			else if (all[i].kind == all[k].kind)
				all[k].times.len = 0;
		}
	}
	incidents_sweep(incidents);
}

static struct error *search_all(struct search *s, const struct coverage *asked,
				bool with_earlier_days)
{
	int64_t slice = MIN(MAX(asked->host_time / (int64_t)asked->slices, MILLISECOND), DAY);
	int64_t recent = MAX(asked->start, asked->end - RECENT_SLICES * slice);
	int64_t step = INT64_MAX;

	if (s->query.selection.source)
		return search_from(s, asked->start - EARLIER_SLICES / 6 * MAX(slice, s->query.step),
				   RECENT_SLICES, &step);
	if (recent > asked->start)
		TRY(search_from(
			s, MIN(asked->start - EARLIER_SLICES * slice, asked->end - EARLIER_DAYS),
			MOST_STEPS, &step));
	else if (with_earlier_days)
		TRY(search_from(s, MIN(asked->start, asked->end - EARLIER_DAYS), MOST_EARLIER_STEPS,
				&step));
	if (step == MILLISECOND)
		return NULL;
	size_t wide = s->out->list.len;

	TRY(search_from(s, recent - EARLIER_SLICES * slice, MOST_STEPS, &step));
	drop_repeats(s->out, wide, recent);
	return NULL;
}

static bool recurs_since(const struct incidents *incidents, const struct incident *incident,
			 int64_t since)
{
	vec_each(other, &incidents->list) {
		if (other->service == incident->service && other->measure == incident->measure &&
		    incident_until(other) > since)
			return true;
	}
	return false;
}

/* Explains the worst incidents. One from before the range matters only if it may recur in it. */
static struct error *explain_worst(struct search *s, int64_t since)
{
	size_t explained = 0;

	gather_rank(s->out);
	vec_each(incident, &s->out->list) {
		if (!recurs_since(s->out, incident, since) || explained++ >= MOST_EXPLAINED ||
		    incident->is_explained)
			continue;
		TRY(incident_explain(&s->query, &s->out->services, s->symbolizer, incident));
	}
	return NULL;
}

static bool has_any_since(const struct incidents *incidents, int64_t since)
{
	vec_each(incident, &incidents->list) {
		if (incident_until(incident) > since)
			return true;
	}
	return false;
}

static struct error *search_and_gather(struct search *s, enum incident_depth depth)
{
	scoped(profile_release) struct profile asked = { 0 };

	TRY(overview_load(&s->query, RECENT_SLICES, s->symbolizer, &asked));
	if (!asked.coverage.slices)
		return NULL;
	int64_t since = asked.coverage.start;
	struct texts *events = &s->query.selection.events;

	/* The time before the range may have further events, among which no search must choose. */
	if (asked.events.len == 1 && !(asked.events.at->flags & DB_EVENT_LABELLED)) {
		texts_release(events);
		texts_add(events, "%s", profile_text(&asked, asked.events.at->name));
	}
	if (!asked.events.len)
		return NULL;
	TRY(search_all(s, &asked.coverage, depth == INCIDENTS_EXPLAINED));
	if (depth == INCIDENTS_COUNTED && has_any_since(s->out, since)) {
		vec_each(incident, &s->out->list)
			incident->times.len = 0;
		incidents_sweep(s->out);
		TRY(search_all(s, &asked.coverage, true));
	}
	gather_effects(s->out);
	gather_frequent(s->out, s->start);
	if (depth == INCIDENTS_EXPLAINED)
		TRY(explain_worst(s, since));
	gather_alike(s->out);
	gather_since(s->out, since);
	if (depth == INCIDENTS_EXPLAINED)
		TRY(explain_worst(s, since));
	gather_rank(s->out);
	vec_each(incident, &s->out->list)
		incident_word(&s->query.selection, &s->out->services, incident);
	return NULL;
}

struct error *incidents_find(const struct query *query, enum incident_depth depth,
			     struct symbolizer *symbolizer, struct incidents *out)
{
	struct search s = { *query, symbolizer, out, INT64_MAX };
	struct texts *notes = symbolizer->notes;
	scoped(texts_release) struct texts ignored = { 0 };

	s.query.selection.events = texts_copy(&query->selection.events);
	/* These queries look beyond what was asked for, so their warnings would mislead. */
	symbolizer->notes = &ignored;
	struct error *err = search_and_gather(&s, depth);

	symbolizer->notes = notes;
	texts_release(&s.query.selection.events);
	return err;
}
