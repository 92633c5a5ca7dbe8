#include "pp/incidents/explain.h"

#include "libbase/clock.h"
#include "libdb/usage/events.h"
#include "pp/query/run.h"

#define LONGEST_SIDE 60	  /* steps whose stacks are read */
#define NEAR 3		  /* steps from a happening to the incident that it may explain */
#define AROUND 60	  /* steps on each side, to tell a new build from an old one */
#define BEFORE_GROWTH 360 /* a leak may take that many steps to show after its deploy */
#define BEFORE_KILL 12	  /* steps in which to look for what took the memory */
#define FEW_SAMPLES 200000
#define ENOUGH_CPU_TIME (5000.0 * SECOND) /* half a million samples at the default rate */
#define STEADY_LOAD 8 /* points of a spike with the usual shares that make it a rise in load */

struct sides incident_sides(const struct incident *incident)
{
	const struct occurrence *worst = &incident->worst;
	int64_t until = MIN(worst->until, worst->since + LONGEST_SIDE * worst->step);

	return (struct sides){ { worst->calm_since, worst->since }, { worst->since, until } };
}

/* `event` holds the list of events, and must outlive the selection. */
static void select_measure(enum measure measure, char **event, struct selection *selection)
{
	if (measure == MEASURE_CPU)
		return;
	*event = (char *)(measure_wait(measure) ? DB_OFF_CPU
						: db_usage_events[measure - MEASURE_MEMORY]);
	selection->events = (struct texts){ event, 1, 1 };
	selection->waits = 0;
	for (enum wait_kind kind = 0; measure_wait(measure) && kind < WAIT_KINDS; kind++)
		selection->waits |=
			streq(wait_kind_names[kind], measure_wait(measure)) ? 1U << kind : 0;
}

/* Finds the instance of the service that had the most of the measure, such as one of its pods. */
static struct error *find_instance(const struct query *asked, struct services *services,
				   struct symbolizer *symbolizer, struct incident *incident)
{
	struct query query = *asked;
	scoped(profile_release) struct profile profile = { 0 };
	uint64_t most = 0;
	char *event;
	char *app;

	incident->instance = services->list.at[incident->service];
	if (!incident->instance.unit || incident->instance.unit == incident->instance.group)
		return NULL;
	query.needs = (struct needs){ .keys = SERVICE_KEYS };
	query.selection.range.until = incident->worst.until;
	query.selection.range.since = incident->kind == INCIDENT_MEMORY
					      ? incident->worst.until - incident->worst.step
					      : incident->worst.since;
	select_measure(incident->measure, &event, &query.selection);
	service_narrow(services, incident->service, &app, &query.selection);
	TRY(query_run(&query, symbolizer, &profile));
	scoped(free_pointer) uint32_t *owners = services_of_contexts(services, &profile);

	vec_each(bucket, &profile.buckets) {
		if (owners[bucket->context] != incident->service || bucket->count.weight <= most)
			continue;
		most = bucket->count.weight;
		incident->instance = service_of_context(services, &profile, bucket->context);
	}
	return NULL;
}

/* A process takes new memory in the kernel's handler of page faults. */
static struct error *find_allocator(const struct query *query, struct services *services,
				    struct symbolizer *symbolizer, struct incident *incident)
{
	static const char *const handlers[] = { "do_anonymous_page", "do_huge_pmd_anonymous_page",
						"handle_mm_fault" };
	const struct texts focus = { (char **)handlers, ARRAY_LEN(handlers), 0 };
	const struct occurrence *worst = &incident->worst;
	struct sides sides = incident_sides(incident);
	struct query faults = *query;

	faults.needs.focus = &focus;
	sides.until[SIDE_NEW] = MIN(worst->until, worst->since + BEFORE_GROWTH * worst->step);
	if (incident->kind == INCIDENT_OOM) {
		sides.since[SIDE_NEW] = sides.until[SIDE_BASE] =
			worst->since - BEFORE_KILL * worst->step;
		sides.since[SIDE_BASE] = sides.since[SIDE_NEW] - LONGEST_SIDE * worst->step;
	}
	return culprit_find(&faults, services, incident->service, &sides, CULPRIT_ROSE, symbolizer,
			    &incident->culprit);
}

/* A fleet reads stacks from its single samples. Of a side that has plenty, this keeps the part next
 * to the incident's start, where there is no gap. */
static void shorten_sides(const struct occurrence *worst, struct sides *sides)
{
	int64_t enough[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		double cores = MAX(side == SIDE_BASE ? worst->before : worst->during, 1);

		enough[side] = MAX((int64_t)(ENOUGH_CPU_TIME / cores), NEAR * worst->step);
	}
	sides->since[SIDE_BASE] = MAX(sides->since[SIDE_BASE], worst->since - enough[SIDE_BASE]);
	sides->until[SIDE_NEW] = MIN(sides->until[SIDE_NEW], worst->since + enough[SIDE_NEW]);
}

static struct error *find_culprit(const struct query *asked, struct services *services,
				  struct symbolizer *symbolizer, struct incident *incident)
{
	struct query query = *asked;
	struct sides sides = incident_sides(incident);
	char *event;

	query.needs.focus = NULL;
	if (incident->kind == INCIDENT_MEMORY || incident->kind == INCIDENT_OOM)
		return find_allocator(&query, services, symbolizer, incident);
	if (measure_wait(incident->measure))
		select_measure(incident->measure, &event, &query.selection);
	else if (incident->kind == INCIDENT_WAITING)
		return NULL; /* pressure has no stacks */
	if (query.selection.source)
		shorten_sides(&incident->worst, &sides);
	TRY(culprit_find(&query, services, incident->service, &sides, CULPRIT_ROSE, symbolizer,
			 &incident->culprit));
	if (incident->measure == MEASURE_LOCK_WAIT) /* it would only say how the lock is made */
		free(TAKE(incident->culprit.callee));
	if (incident->kind != INCIDENT_THROTTLED || incident->culprit.image)
		return NULL;
	/* Nothing rose, as when a quota is lowered. So name what the quota is spent on. */
	sides.since[SIDE_BASE] = sides.until[SIDE_BASE];
	return culprit_find(&query, services, incident->service, &sides, CULPRIT_ROSE, symbolizer,
			    &incident->culprit);
}

/* What is first sampled in an incident is its effect, and no cause. With `only_last`, this also
 * drops all before the last deploy or mark. */
static void keep_deploys(struct happenings *list, bool only_last)
{
	scoped(happenings_release) struct happenings dropped = { 0 };
	int64_t last = INT64_MIN;
	size_t kept = 0;

	vec_each(each, list)
		last = only_last && each->kind != HAPPENED_GAP && each->kind < HAPPENED_APPEARED
			       ? each->start
			       : last;
	vec_each(each, list) {
		if (each->start < last || each->kind >= HAPPENED_APPEARED)
			vec_add(&dropped, *each);
		else
			list->at[kept++] = *each;
	}
	list->len = kept;
}

static struct error *find_happenings(const struct query *asked, struct services *services,
				     struct symbolizer *symbolizer, struct incident *incident)
{
	bool is_growth = incident->kind == INCIDENT_MEMORY;
	int64_t step = incident->worst.step;
	int64_t start = incident->worst.since;
	int64_t since = start - (is_growth ? BEFORE_GROWTH : NEAR) * step;
	int64_t until =
		start +
		(is_growth ? MAX(NEAR, (int64_t)incident->worst.points / 5) : NEAR - 1) * step;
	struct query query = *asked;
	scoped(profile_release) struct profile profile = { 0 };
	scoped(happenings_release) struct happenings all = { 0 };
	char *app;

	query.needs =
		(struct needs){ .keys = HAPPENINGS_KEYS | BY_SYMBOL, .merges_namesakes = true };
	query.max_buckets = 0;
	query.step = step > MINUTE || query.selection.source ? query.step : MILLISECOND;
	query.selection.range.since = since - AROUND * step;
	query.selection.range.until = MIN(query.selection.range.until, until + AROUND * step);
	service_narrow(services, incident->service, &app, &query.selection);
	TRY(query_run(&query, symbolizer, &profile));
	/* The file that was deployed may have few samples of its own, but be in most stacks. */
	if (profile_samples(&profile) < FEW_SAMPLES) {
		profile_release(&profile);
		profile = (struct profile){ 0 };
		query.needs.keys |= BY_STACK;
		TRY(query_run(&query, symbolizer, &profile));
	}
	happenings_find(&profile, &all);
	scoped(free_pointer) uint32_t *owners = services_of_contexts(services, &profile);

	happenings_copy_concerning(&all, &profile, owners, incident->service, since, until,
				   &incident->happenings);
	keep_deploys(&incident->happenings, is_growth);
	return NULL;
}

struct error *incident_explain(const struct query *query, struct services *services,
			       struct symbolizer *symbolizer, struct incident *incident)
{
	culprit_release(&incident->culprit);
	happenings_release(&incident->happenings);
	incident->is_explained = true;
	TRY(find_instance(query, services, symbolizer, incident));
	TRY(find_culprit(query, services, symbolizer, incident));
	if (incident->kind == INCIDENT_SPIKE && !incident->every &&
	    incident->culprit.keeps_shares && incident->worst.points >= STEADY_LOAD)
		incident->kind = INCIDENT_LOAD;
	return find_happenings(query, services, symbolizer, incident);
}
