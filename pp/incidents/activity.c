#include "pp/incidents/activity.h"

#include "libbase/clock.h"
#include "libbase/sort.h"
#include "libdb/usage/events.h"
#include "pp/group/group.h"
#include "pp/query/run.h"
#include "pp/time/format.h"

#define STEPS_AT_ONCE 8640 /* bounds the memory of a query */
#define BETWEEN_POLLS 3.5  /* seconds, at most, unless there are very many threads */
#define NO_MOMENT UINT32_MAX

struct loader {
	struct activity *out;
	struct services *services;
	struct symbolizer *symbolizer;
	int64_t since, until; /* of the steps that are being read */
};

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct moment *)left)->time, ((const struct moment *)right)->time);
}

/* A slice that began before the steps that are being read has been counted already. */
static void add_moments(const struct loader *l, const struct profile *profile)
{
	struct activity *out = l->out;

	vec_each(step, &profile->time_steps) {
		if (step->time < l->since || step->time >= l->until || step->covered <= 0)
			continue;
		vec_add(&out->moments,
			{ step->time, step->start, step->end, (double)step->covered / SECOND });
	}
	vec_sort(&out->moments, by_time);
	out->seconds.len = 0;
	vec_each(moment, &out->moments)
		vec_add(&out->seconds, moment->seconds);
}

static uint32_t moment_of(const struct loader *l, const struct time_step *step)
{
	const struct activity *out = l->out;
	size_t at = FIRST_WHERE(i, out->moments.len, out->moments.at[i].time >= step->time);

	return step->time >= l->since && at < out->moments.len &&
			       out->moments.at[at].time == step->time
		       ? (uint32_t)at
		       : NO_MOMENT;
}

/* Returns what a context measures, or MEASURE_COUNT. Sets what one of its weight stands for. */
static enum measure measure_of(const struct profile *profile, const struct db_context *context,
			       double *unit)
{
	const struct event_total *event = profile_event(profile, context->event);
	const char *name = profile_text(profile, event->name);

	*unit = 1.0 / SECOND;
	for (enum measure measure = MEASURE_CPU_WAIT; measure < MEASURE_COUNT; measure++) {
		if (streq(name, DB_OFF_CPU) &&
		    streq(profile_text(profile, context->labels), measure_wait(measure)))
			return measure;
	}
	for (enum db_usage usage = 0; usage < DB_USAGE_COUNT; usage++) {
		if (!streq(name, db_usage_events[usage]))
			continue;
		*unit = usage == DB_USAGE_MEMORY ? 1024 : usage == DB_USAGE_OOM_KILLS ? 1 : *unit;
		return MEASURE_MEMORY + usage;
	}
	*unit = group_cpu_seconds(&(struct group){ .count = { 1, 1 }, .event = event });
	return *unit > 0 && event_is_cpu(profile, event) ? MEASURE_CPU : MEASURE_COUNT;
}

static void add_readings(const struct loader *l, const struct profile *profile)
{
	size_t contexts = profile->tables.contexts.len;
	scoped(free_pointer) uint32_t *owners = services_of_contexts(l->services, profile);
	scoped(free_pointer) uint32_t *tracks = ecalloc(contexts, sizeof(*tracks)); /* plus one */
	scoped(free_pointer) double *units = ecalloc(contexts, sizeof(*units));
	scoped(free_pointer) uint32_t *moments = ecalloc(profile->time_steps.len, sizeof(*moments));

	for (size_t i = 0; i < profile->time_steps.len; i++)
		moments[i] = moment_of(l, &profile->time_steps.at[i]);
	vec_each(bucket, &profile->buckets) {
		uint32_t *number = &tracks[bucket->context];

		if (!*number) {
			struct track key = { owners[bucket->context],
					     .measure = measure_of(profile,
								   bucket_context(profile, bucket),
								   &units[bucket->context]) };

			*number = set_find_or_add(&l->out->tracks, &key,
						  offsetof(struct track, sum)) +
				  1;
		}
		struct track *track = &l->out->tracks.at[*number - 1];
		double amount = (double)bucket->count.weight * units[bucket->context];

		if (moments[bucket->time_step] == NO_MOMENT || track->measure == MEASURE_COUNT)
			continue;
		track->sum += amount;
		track->samples += (double)bucket->count.samples;
		vec_add(&track->readings, { moments[bucket->time_step], (float)amount,
					    (float)bucket->count.samples });
	}
}

static struct error *load_steps(const struct loader *l, const struct query *asked)
{
	struct query query = *asked;
	struct db_range *range = &query.selection.range;
	scoped(profile_release) struct profile profile = { 0 };
	scoped(profile_release) struct profile waits = { 0 };
	scoped(texts_release) struct texts events = texts_copy(&asked->selection.events);

	range->since = MAX(range->since, l->since);
	range->until = MIN(range->until, l->until);
	query.needs = (struct needs){ .keys = SERVICE_KEYS | BY_TIME };
	query.max_buckets = 0;
	for (enum db_usage usage = 0; usage < DB_USAGE_COUNT && !query.selection.source; usage++)
		texts_add(&events, "%s", db_usage_events[usage]);
	query.selection.events = events;
	TRY(query_run(&query, l->symbolizer, &profile));
	add_moments(l, &profile);
	add_readings(l, &profile);
	if (query.selection.source)
		return NULL; /* a fleet has no waits */
	query.selection.events = (struct texts){ 0 };
	query.selection.waits = asked->selection.waits ?: WAITS_THAT_HURT;
	query.needs.keys |= BY_LABELS;
	TRY(query_run(&query, l->symbolizer, &waits));
	l->out->has_waits |= waits.events.len > 0;
	add_readings(l, &waits);
	return NULL;
}

struct error *activity_load(const struct profile *overview, struct services *services,
			    struct symbolizer *symbolizer, struct activity *out)
{
	const struct coverage *coverage = &overview->coverage;
	struct query query = *overview->query;
	struct loader l = { out, services, symbolizer, .until = INT64_MIN };
	int64_t span = coverage->end - coverage->start;
	int64_t parts = (query.step > MILLISECOND ? span / query.step : (int64_t)coverage->slices) /
				STEPS_AT_ONCE +
			1;
	char *event = overview->events.len
			      ? (char *)profile_text(overview, overview->events.at->name)
			      : NULL;

	if (!event)
		return NULL;
	if (overview->events.len == 1)
		query.selection.events = (struct texts){ &event, 1, 1 };
	for (int64_t part = 1; part <= parts; part++) {
		l.since = l.until;
		l.until = part < parts
				  ? step_start(coverage->start + span / parts * part, query.step)
				  : INT64_MAX;
		TRY(load_steps(&l, &query));
	}
	return NULL;
}

double track_samples(const struct track *track, size_t from, size_t to)
{
	double samples = 0;

	vec_each(reading, &track->readings)
		samples += reading->moment >= from && reading->moment < to ? reading->samples : 0;
	return samples;
}

struct curve activity_curve(const struct activity *activity, const struct track *track)
{
	double *values = ecalloc(activity->moments.len, sizeof(*values));

	vec_each(reading, &track->readings) {
		size_t first = reading->moment;
		double seconds = activity->seconds.at[first];

		/* A poll tells of the waiting since the last one, which may be several slices ago.
		 */
		while (measure_wait(track->measure) && first && seconds < BETWEEN_POLLS)
			seconds += activity->seconds.at[--first];
		for (size_t i = first; i <= reading->moment; i++)
			values[i] += reading->amount / seconds;
	}
	return (struct curve){ activity->moments.len, values, activity->seconds.at,
			       track->sum / MAX(track->samples, 1) };
}

const struct track *activity_track(const struct activity *activity, uint32_t service,
				   enum measure measure)
{
	struct track key = { service, .measure = measure };
	uint32_t at = set_find(&activity->tracks, &key, offsetof(struct track, sum));

	return at == UINT32_MAX ? NULL : &activity->tracks.at[at];
}

void activity_release(struct activity *activity)
{
	vec_each(track, &activity->tracks)
		vec_release(&track->readings);
	set_release(&activity->tracks);
	vec_release(&activity->moments);
	vec_release(&activity->seconds);
}
