#include "pp/incidents/detect.h"

#include <math.h>

#include "libbase/clock.h"
#include "pp/curves/growth.h"
#include "pp/curves/rises.h"

/* The least rise in cores grows with the machine, but one runaway thread always counts. */
#define LEAST_CORES 0.15
#define LEAST_CORES_PER_CPU 0.005
#define LEAST_CORES_AT_MOST 0.75
#define LEAST_WAITING 0.25 /* threads, or a part of the time */
#define WELL_SEEN 1.7	   /* on the scale of square roots: 3 sightings where there are never any */
#define LEAST_THROTTLED 0.1 /* of the time */
#define NOTABLE_CORES 0.5
#define NOTABLE_CPU_SECONDS 0.5
#define NOTABLE_QUEUE 1.0 /* threads */
#define NOTABLE_QUEUE_SECONDS 2.5
#define LEAST_MEMORY (16 << 20)
#define LONGEST_BREAK 6	    /* points between two stretches of throttling that count as one */
#define SIGHTING_POINTS 360 /* from which the usual number of sightings is taken */
#define USUAL_POINTS 60	    /* the most points to compare an incident with */

/* Throttling is an incident even if it has always been there. */
static void find_throttling(const struct curve *curve, struct episodes *out)
{
	for (size_t i = 0; i < curve->count; i++) {
		struct episode *last = out->len ? &out->at[out->len - 1] : NULL;

		if (curve->values[i] < LEAST_THROTTLED)
			continue;
		if (!last || i > last->to + LONGEST_BREAK)
			last = vec_add(out, { .from = i });
		last->to = i + 1;
	}
	vec_each(found, out) {
		found->during = curve_mean(curve, found->from, found->to);
		found->goes_on = found->to + 1 >= curve->count;
	}
}

/* `during` is the number of processes. */
static void find_kills(const struct curve *curve, struct episodes *out)
{
	for (size_t i = 0; i < curve->count; i++) {
		if (curve->values[i] > 0)
			vec_add(out, { i, i + 1,
				       .during = round(curve->values[i] * curve->seconds[i]) });
	}
}

static void find_growth(const struct activity *activity, uint32_t service,
			const struct curve *curve, double least, struct episodes *out)
{
	const struct track *track = activity_track(activity, service, MEASURE_KILLS);
	struct curve kills = track ? activity_curve(activity, track) : (struct curve){ 0 };

	growth_find(curve, track ? &kills : NULL, least, out);
	free((void *)kills.values);
}

/* A thread that one poll finds at a lock is charged for all its sleep since the last poll. So a
 * rise counts only if far more polls saw such a wait than usually do. */
static void keep_well_seen(const struct track *track, const struct curve *curve,
			   struct episodes *found)
{
	size_t kept = 0;

	vec_each(rise, found) {
		size_t points = rise->to - rise->from;
		size_t first = rise->from - MIN(rise->from, SIGHTING_POINTS);
		double usual =
			track_samples(track, first, rise->from) / (double)(rise->from - first);
		double mean = curve_mean(curve, first, rise->from);

		/* Earlier rises are not what is usual. */
		usual *= mean > 0 ? MIN((rise->before + LEAST_WAITING / 2) / mean, 1) : 1;
		if (sqrt(track_samples(track, rise->from, rise->to)) -
			    sqrt(usual * (double)points) >=
		    WELL_SEEN)
			found->at[kept++] = *rise;
	}
	found->len = kept;
}

/* In short slices, a moment's compiling or queuing is a rise too. Drops those that are low and add
 * up to little. */
static void keep_notable(const struct curve *curve, double height, double seconds,
			 struct episodes *found)
{
	size_t kept = 0;

	vec_each(rise, found) {
		double sum = 0;

		for (size_t i = rise->from; i < rise->to; i++)
			sum += (rise->during - rise->before) * curve->seconds[i];
		if (sum >= seconds || rise->during - rise->before >= height)
			found->at[kept++] = *rise;
	}
	found->len = kept;
}

static enum incident_kind kind_of(enum measure measure, const struct episode *found)
{
	size_t points = found->to - found->from;

	switch (measure) {
	case MEASURE_CPU:
		return points > LONGEST_SPIKE || (found->goes_on && points >= FEWEST_USUAL)
			       ? INCIDENT_LOAD
			       : INCIDENT_SPIKE;
	case MEASURE_MEMORY:
		return INCIDENT_MEMORY;
	case MEASURE_KILLS:
		return INCIDENT_OOM;
	case MEASURE_THROTTLED:
		return INCIDENT_THROTTLED;
	default:
		return INCIDENT_WAITING;
	}
}

static void add_incidents(const struct activity *activity, const struct track *track,
			  const struct episodes *found, struct incidents *out)
{
	const struct moment *moments = activity->moments.at;
	size_t calm = 0; /* since the last start or end of an episode */

	vec_each(episode, found) {
		if (episode > found->at)
			calm = episode[-1].to <= episode->from ? episode[-1].to : episode[-1].from;
		calm = MAX(calm, episode->from - MIN(episode->from, USUAL_POINTS));
		struct occurrence time = { .since = moments[episode->from].start,
					   .until = moments[episode->to - 1].end,
					   .calm_since = moments[MIN(calm, episode->from)].start,
					   .before = episode->before,
					   .during = episode->during,
					   .points = episode->to - episode->from,
					   .goes_on = episode->goes_on };

		for (size_t i = episode->from; i < episode->to; i++)
			time.length += moments[i].end - moments[i].start;
		/* Memory grows in the gaps too. */
		if (track->measure == MEASURE_MEMORY || time.length > time.until - time.since)
			time.length = time.until - time.since;
		time.step = moments[episode->from].end - time.since;
		struct incident *incident =
			vec_add(&out->list, { kind_of(track->measure, episode), track->measure,
					      track->service, .worst = time });

		vec_add(&incident->times, time);
	}
}

static double least_of(enum measure measure, uint32_t cpus)
{
	switch (measure) {
	case MEASURE_CPU:
		return MIN(LEAST_CORES + LEAST_CORES_PER_CPU * cpus, LEAST_CORES_AT_MOST);
	case MEASURE_MEMORY:
		return LEAST_MEMORY;
	case MEASURE_KILLS:
	case MEASURE_THROTTLED:
		return 0;
	default:
		return LEAST_WAITING;
	}
}

void incidents_detect(const struct activity *activity, uint32_t cpus, uint32_t hosts,
		      struct incidents *out)
{
	vec_each(track, &activity->tracks) {
		/* Waits tell more than pressure does: whose they were, and where. */
		if (!track->readings.len ||
		    (activity->has_waits && (track->measure == MEASURE_CPU_PRESSURE ||
					     track->measure == MEASURE_IO_PRESSURE)))
			continue;
		struct curve curve = activity_curve(activity, track);
		scoped(vec_free) struct episodes found = { 0 };
		double least = least_of(track->measure, cpus) * sqrt(MAX(hosts, 1));

		/* Only the CPU's samples are spread evenly enough to judge a single point. */
		curve.grain = track->measure == MEASURE_CPU ? curve.grain : 0;
		if (track->measure == MEASURE_MEMORY)
			find_growth(activity, track->service, &curve, least, &found);
		else if (track->measure == MEASURE_KILLS)
			find_kills(&curve, &found);
		else if (track->measure == MEASURE_THROTTLED)
			find_throttling(&curve, &found);
		else
			rises_find(&curve, least, track->measure == MEASURE_CPU ? 0.5 : 1, &found);
		if (track->measure == MEASURE_CPU)
			keep_notable(&curve, NOTABLE_CORES, NOTABLE_CPU_SECONDS, &found);
		if (track->measure == MEASURE_CPU_WAIT)
			keep_notable(&curve, NOTABLE_QUEUE, NOTABLE_QUEUE_SECONDS, &found);
		if (track->measure > MEASURE_CPU_WAIT)
			keep_well_seen(track, &curve, &found);
		add_incidents(activity, track, &found, out);
		free((void *)curve.values);
	}
}
