#include "pp/incidents/gather.h"

#include <math.h>

#include "libbase/clock.h"
#include "pp/curves/curve.h"
#include "pp/curves/schedule.h"

#define FEW 6		    /* more stretches than this are not told apart by their functions */
#define OUTLIER 3	    /* times the usual size of a service's stretches */
#define NEW_HABIT 10	    /* mean gaps without any, before the first */
#define LONGEST_RANKED 3600 /* seconds; a longer incident ranks no higher */
#define MOST_THREADS 2	    /* nor does one in which more threads wait */
#define LARGE_GROWTH (128 << 20)
#define SYMPTOM 8 /* how much less a wait for a CPU counts, since its cause lies elsewhere */

static double seconds_of(const struct occurrence *time)
{
	return (double)time->length / SECOND;
}

static double size_of(const struct occurrence *time)
{
	return occurrence_rise(time) * seconds_of(time);
}

static int by_track(const void *left, const void *right)
{
	const struct incident *a = left;
	const struct incident *b = right;

	return COMPARE(a->service, b->service) ?: COMPARE(a->measure, b->measure) ?: COMPARE(a->worst.since, b->worst.since) ?: COMPARE(b->worst.until, a->worst.until);
}

static int by_start(const void *left, const void *right)
{
	const struct incident *a = left;
	const struct incident *b = right;

	return COMPARE(a->worst.since, b->worst.since) ?: by_track(a, b);
}

static bool is_wait_for_cpu(const struct incident *incident)
{
	return incident->measure == MEASURE_CPU_WAIT || incident->measure == MEASURE_CPU_PRESSURE;
}

/* Whether one stretch tells all that another does, and more. */
static bool tells_of(const struct incident *a, const struct incident *b)
{
	if (!a->times.len || a->service != b->service)
		return false;
	if (is_wait_for_cpu(b) && (a->measure == MEASURE_THROTTLED || a->measure == MEASURE_CPU))
		return true;
	return a->measure == MEASURE_MEMORY_PRESSURE && b->measure == MEASURE_KERNEL_WAIT;
}

/* `a` and `b` overlap in time. */
static void relate(struct incident *a, struct incident *b)
{
	if (tells_of(a, b))
		b->times.len = 0;
	if (a->measure == MEASURE_CPU && is_wait_for_cpu(b) &&
	    occurrence_rise(&a->worst) > b->severity) {
		b->crowded_by = a->service + 1;
		b->severity = occurrence_rise(&a->worst);
	}
}

/* Of the services that waited for the same one's CPUs, only the one that waited most stays. */
static void keep_worst_victim(struct incident *a, struct incident *b)
{
	if (!a->times.len || !b->times.len || !a->crowded_by || a->crowded_by != b->crowded_by)
		return;
	struct incident *worse = size_of(&a->worst) >= size_of(&b->worst) ? a : b;

	worse->fellows = a->fellows + b->fellows + (a->service != b->service);
	(worse == a ? b : a)->times.len = 0;
}

static void each_overlap(struct incidents *incidents,
			 void (*visit)(struct incident *, struct incident *))
{
	struct incident *end = incidents->list.at + incidents->list.len;

	vec_each(a, &incidents->list) {
		for (struct incident *b = a + 1; b < end && b->worst.since < a->worst.until; b++) {
			visit(a, b);
			visit(b, a);
		}
	}
}

void gather_effects(struct incidents *incidents)
{
	if (!incidents->list.len)
		return;
	vec_sort(&incidents->list, by_start);
	each_overlap(incidents, relate);
	each_overlap(incidents, keep_worst_victim);
	incidents_sweep(incidents);
}

/* Moves the times of the chosen members into the worst of them. */
static void join(struct incident *members, size_t count, const bool *is_chosen, int64_t every)
{
	__typeof__(members->times) times = { 0 };
	struct incident *worst = NULL;

	for (struct incident *member = members; member < members + count; member++) {
		if (!is_chosen[member - members])
			continue;
		vec_add(&times, member->worst);
		member->times.len = 0;
		if (!worst || size_of(&member->worst) >= size_of(&worst->worst))
			worst = member;
	}
	if (!worst)
		return;
	vec_release(&worst->times);
	worst->times = times;
	worst->every = every;
	if (every && worst->kind == INCIDENT_LOAD)
		worst->kind = INCIDENT_SPIKE;
}

/* Returns the schedule of the chosen members, and leaves only those chosen that keep it. If there
 * is none, returns 0 and changes nothing. */
static int64_t narrow_to_schedule(const struct incident *members, size_t count, bool *is_chosen)
{
	scoped(vec_free) VEC(int64_t) starts = { 0 };
	scoped(free_pointer) bool *keeps = ecalloc(count, sizeof(bool));
	int64_t slack = 0;

	for (size_t i = 0; i < count; i++) {
		if (!is_chosen[i])
			continue;
		vec_add(&starts, members[i].worst.since);
		slack = MAX(slack, members[i].worst.step * 3 / 2);
	}
	int64_t every = schedule_find(starts.at, starts.len, slack, keeps);

	for (size_t i = 0, at = 0; every && i < count; i++)
		is_chosen[i] = is_chosen[i] && keeps[at++];
	return every;
}

/* Chooses the members that have the usual size. */
static void choose_usual(const struct incident *members, size_t count, bool *is_chosen)
{
	scoped(free_pointer) double *sizes = ecalloc(count, sizeof(double));
	scoped(free_pointer) double *rises = ecalloc(count, sizeof(double));

	for (size_t i = 0; i < count; i++) {
		sizes[i] = size_of(&members[i].worst);
		rises[i] = occurrence_rise(&members[i].worst);
	}
	double size = quantile(sizes, count, 0.8);
	double rise = quantile(rises, count, 0.8);

	/* Among more stretches, the largest is larger by chance. */
	double factor = OUTLIER * MAX(log10((double)count), 1);

	for (size_t i = 0; i < count; i++)
		is_chosen[i] = size_of(&members[i].worst) <= factor * size &&
			       occurrence_rise(&members[i].worst) <= factor * rise;
}

static bool is_large_growth(const struct incident *incident)
{
	return incident->kind == INCIDENT_MEMORY &&
	       occurrence_rise(&incident->worst) >= LARGE_GROWTH;
}

static void join_frequent(struct incident *members, size_t count, int64_t start)
{
	scoped(free_pointer) bool *is_chosen = ecalloc(count, sizeof(bool));
	int64_t first = members->worst.since;
	int64_t gap = (members[count - 1].worst.since - first) / (int64_t)MAX(count - 1, 1);

	if (members->kind == INCIDENT_OOM || members->kind == INCIDENT_THROTTLED) {
		memset(is_chosen, true, count);
		join(members, count, is_chosen, 0);
		return;
	}
	if (count <= FEW)
		return;
	choose_usual(members, count, is_chosen);
	int64_t every = narrow_to_schedule(members, count, is_chosen);

	if (every || first - start > NEW_HABIT * gap) {
		join(members, count, is_chosen, every);
		return;
	}
	/* The service has always had such bursts. But an old leak is still a leak. */
	for (size_t i = 0; i < count; i++)
		members[i].times.len = !is_chosen[i] || is_large_growth(&members[i]);
}

static bool are_alike(const struct incident *a, const struct incident *b)
{
	return a->times.len == 1 && b->times.len == 1 && a->is_explained == b->is_explained &&
	       streq(a->culprit.name ?: "", b->culprit.name ?: "") &&
	       size_of(&a->worst) < OUTLIER * OUTLIER * size_of(&b->worst) &&
	       size_of(&b->worst) < OUTLIER * OUTLIER * size_of(&a->worst);
}

static void join_alike(struct incident *members, size_t count, int64_t start)
{
	scoped(free_pointer) bool *is_chosen = ecalloc(count, sizeof(bool));

	(void)start;
	for (size_t model = 0; model < count; model++) {
		size_t alike = 0;

		for (size_t i = 0; i < count; i++)
			alike += is_chosen[i] = are_alike(&members[model], &members[i]);
		if (alike >= FEWEST_TIMES)
			join(members, count, is_chosen,
			     narrow_to_schedule(members, count, is_chosen));
	}
}

static void each_track(struct incidents *incidents, int64_t start,
		       void (*visit)(struct incident *, size_t, int64_t))
{
	struct incident *all = incidents->list.at;

	vec_sort(&incidents->list, by_track);
	for (size_t first = 0, end = 0; first < incidents->list.len; first = end) {
		while (end < incidents->list.len && all[end].service == all[first].service &&
		       all[end].measure == all[first].measure)
			end++;
		visit(all + first, end - first, start);
	}
	incidents_sweep(incidents);
}

void gather_frequent(struct incidents *incidents, int64_t start)
{
	each_track(incidents, start, join_frequent);
}

void gather_alike(struct incidents *incidents)
{
	each_track(incidents, 0, join_alike);
}

void gather_since(struct incidents *incidents, int64_t since)
{
	vec_each(incident, &incidents->list) {
		size_t kept = 0;

		vec_each(time, &incident->times) {
			if (time->until > since)
				incident->times.at[kept++] = *time;
		}
		incident->times.len = kept;
		if (incident->worst.until > since || !kept)
			continue;
		incident->worst = incident->times.at[kept - 1];
		incident->is_explained = false;
	}
	incidents_sweep(incidents);
}

/* An incident counts as its rise in cores, or in threads that wait, times the root of its length.
 */
static double severity_of(const struct incident *incident)
{
	const struct occurrence *worst = &incident->worst;
	double rise = occurrence_rise(worst);
	double seconds = 0;

	vec_each(time, &incident->times)
		seconds += seconds_of(time);
	if (incident->every)
		seconds = seconds_of(worst);
	if (incident->kind == INCIDENT_MEMORY)
		rise = rise / worst->during * MIN(rise / LARGE_GROWTH, 1);
	else if (incident->kind != INCIDENT_SPIKE && incident->kind != INCIDENT_LOAD)
		rise = MIN(rise, MOST_THREADS) / (is_wait_for_cpu(incident) ? SYMPTOM : 1);
	return rise * sqrt(MIN(seconds, LONGEST_RANKED));
}

/* Kills come first, and jobs that keep a schedule last. */
static int tier_of(const struct incident *incident)
{
	return incident->kind == INCIDENT_OOM ? 0 : incident->every ? 2 : 1;
}

static int worst_first(const void *left, const void *right)
{
	const struct incident *a = left;
	const struct incident *b = right;

	return COMPARE(tier_of(a), tier_of(b)) ?: COMPARE(b->severity, a->severity) ?: by_start(a, b);
}

/* Whether one incident may be an effect of another. More work makes a service wait more. */
static bool follows_from(const struct incident *effect, const struct incident *cause)
{
	return effect->kind == INCIDENT_WAITING && cause->measure == MEASURE_CPU &&
	       (effect->crowded_by == cause->service + 1 ||
		(effect->service == cause->service && cause->culprit.keeps_shares)) &&
	       effect->worst.since < incident_until(cause) &&
	       incident_since(cause) < effect->worst.until;
}

void gather_rank(struct incidents *incidents)
{
	vec_each(incident, &incidents->list)
		incident->severity = severity_of(incident);
	vec_each(effect, &incidents->list) {
		vec_each(cause, &incidents->list) {
			if (follows_from(effect, cause))
				effect->severity =
					MIN(effect->severity, nextafter(cause->severity, 0));
		}
	}
	vec_sort(&incidents->list, worst_first);
}
