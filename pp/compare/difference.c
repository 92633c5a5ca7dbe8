#include "pp/compare/difference.h"

#include <math.h>

#include "libbase/clock.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "pp/compare/stack_rows.h"

/* Orders rows by their callee, and then the largest change first. */
static int largest_first(const void *left, const void *right)
{
	const struct difference *a = *(const struct difference *const *)left;
	const struct difference *b = *(const struct difference *const *)right;
	int order = COMPARE(a->callee, b->callee)
			    ?: COMPARE(fabs(b->growth.value), fabs(a->growth.value));

	return order ?: COMPARE(b->counts[SIDE_NEW].samples, a->counts[SIDE_NEW].samples) ?: COMPARE(a, b);
}

struct ordering {
	const struct difference *rows; /* of all events */
	const struct difference **sorted;
	size_t count;
	VEC(struct difference) out;
};

static void add_in_order(struct ordering *o, uint32_t callee)
{
	for (size_t at = FIRST_WHERE(i, o->count, o->sorted[i]->callee >= callee);
	     at < o->count && o->sorted[at]->callee == callee; at++) {
		vec_add(&o->out, *o->sorted[at]);
		add_in_order(o, (uint32_t)(o->sorted[at] - o->rows) + 1);
	}
}

/* Afterwards, only `depth` tells the shape of a tree. */
static void order_rows(struct comparer *c)
{
	struct ordering o = { .rows = c->out->rows.at, .count = c->out->rows.len - c->first_row };

	o.sorted = ecalloc(o.count, sizeof(*o.sorted));
	for (size_t i = 0; i < o.count; i++)
		o.sorted[i] = &o.rows[c->first_row + i];
	qsort(o.sorted, o.count, sizeof(*o.sorted), largest_first);
	add_in_order(&o, 0);
	for (size_t i = 0; i < o.out.len; i++)
		c->out->rows.at[c->first_row + i] = o.out.at[i];
	free(o.sorted);
	vec_release(&o.out);
}

/* Returns an event's totals. A recording is one piece of work however long it took, so its cost is
 * a sum. A daemon's ranges differ in length, so their cost is a rate. */
static struct difference total_of(struct comparer *c, const struct event_total *events[SIDES])
{
	const char *name = profile_text(c->profiles[SIDE_NEW], events[SIDE_NEW]->name);
	struct difference total = { .event = name };
	bool is_time = events[SIDE_BASE]->cpu_ns && events[SIDE_NEW]->cpu_ns;
	bool is_rate = false;

	for (enum side side = 0; side < SIDES; side++) {
		is_rate |= c->profiles[side]->coverage.setup.run == DB_DAEMON_RUN;
		total.is_per_host |= c->profiles[side]->coverage.hosts > 1;
	}
	total.unit = is_time   ? (is_rate ? IN_CORES : IN_SECONDS)
		     : is_rate ? IN_EVENTS_A_SECOND
			       : IN_EVENTS;
	for (enum side side = 0; side < SIDES; side++) {
		struct group all = { .count = events[side]->selected, .event = events[side] };

		total.counts[side] = all.count;
		total.cost[side] = is_time ? group_cpu_seconds(&all) : (double)all.count.weight;
		total.cost[side] /= is_rate ? (double)MAX(events[side]->host_time, 1) / SECOND
					    : MAX(c->profiles[side]->coverage.hosts, 1);
	}
	return total;
}

/* What the rows are made from: either groups or stacks. */
struct material {
	const struct stack_comparison *how; /* NULL for groups */
	struct key_list keys;
	struct groups groups[SIDES];
	struct stacks stacks[SIDES];
};

static void material_release(struct material *m)
{
	for (enum side side = 0; side < SIDES; side++) {
		groups_release(&m->groups[side]);
		stacks_release(&m->stacks[side]);
	}
}

static void compare_event(struct comparer *c, const struct material *m,
			  const struct event_total *events[SIDES])
{
	vec_add(&c->out->totals, total_of(c, events));
	c->first_row = c->out->rows.len;
	for (enum side side = 0; side < SIDES; side++) {
		vec_each(group, &m->groups[side]) {
			if (group->event != events[side])
				continue;
			uint32_t row = comparer_row(c, side, group, 0);

			count_add(&c->out->rows.at[row].counts[side], group->count);
		}
	}
	if (m->how)
		stack_rows_add(c, m->stacks, events, m->how->view, m->how->choice.focus.len,
			       m->how->follows_noise);
	else
		comparer_weigh(c, c->first_row);
	order_rows(c);
}

static void note_paths(struct comparer *c, enum side side, const struct group *group)
{
	for (size_t i = 1; i < c->keys->len; i++) {
		if (c->keys->at[i]->type == KEY_PATH)
			strpool_add(&c->paths[side],
				    path_base(profile_text(c->profiles[side],
							   (uint32_t)group->values[i])));
	}
}

static struct error *gather(struct comparer *c, enum side side, struct material *m)
{
	if (m->how)
		TRY(stacks_build(c->profiles[side], &m->keys, &m->how->choice, &m->stacks[side]));
	else
		groups_build(c->profiles[side], &m->keys, &m->groups[side]);
	vec_each(group, &m->groups[side])
		note_paths(c, side, group);
	vec_each(node, &m->stacks[side].nodes)
		note_paths(c, side, &node->group);
	return NULL;
}

static void comparer_release(struct comparer *c)
{
	for (enum side side = 0; side < SIDES; side++)
		strpool_release(&c->paths[side]);
	strpool_release(&c->identities);
}

struct error *compare_stacks(const struct profile *profiles[SIDES], const struct key_list *keys,
			     const struct stack_comparison *how, struct comparison *out)
{
	scoped(comparer_release) struct comparer c = { .profiles = profiles,
						       .keys = keys,
						       .out = out };
	scoped(material_release) struct material m = { .how = how, .keys = *keys };

	c.has_scripts = keys_find(keys, "symbol") >= 0 || keys_find(keys, "file") >= 0;
	if (c.has_scripts)
		keys_add_script(&m.keys);
	for (enum side side = 0; side < SIDES; side++)
		TRY(gather(&c, side, &m));
	vec_each(later, &profiles[SIDE_NEW]->events) {
		vec_each(earlier, &profiles[SIDE_BASE]->events) {
			if (earlier->selected.samples && later->selected.samples &&
			    streq(profile_text(profiles[SIDE_BASE], earlier->name),
				  profile_text(profiles[SIDE_NEW], later->name)))
				compare_event(&c, &m,
					      (const struct event_total *[]){ earlier, later });
		}
	}
	if (out->totals.len)
		return NULL;
	return error_remedy(error_failed("the two selections have no event in common"),
			    "collect both with the same --event");
}

struct error *compare_profiles(const struct profile *profiles[SIDES], const struct key_list *keys,
			       struct comparison *out)
{
	return compare_stacks(profiles, keys, NULL, out);
}

void comparison_release(struct comparison *comparison)
{
	vec_release(&comparison->totals);
	vec_release(&comparison->rows);
	strpool_release(&comparison->texts);
}
