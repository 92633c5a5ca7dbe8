#include "pp/compare/difference.h"

#include <math.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/profile/clones.h"
#include "pp/profile/language.h"

#define FALSE_ALARMS 0.05

struct comparer {
	const struct profile **profiles;
	const struct key_list *keys;
	bool has_scripts; /* each group has one more value, from keys_add_script() */
	struct comparison *out;
	struct strpool paths[SIDES]; /* the base names that each side has */
	struct strpool identities;   /* the identity of each row, in the order of the rows */
};

/* Returns a key's value as text, which is empty if the value is unknown. The caller frees it. */
static char *spell(const struct profile *profile, const struct key *key, uint64_t value,
		   bool is_compiled)
{
	if (!value)
		return estrdup("");
	if (key->type == KEY_NUMBER || key->type == KEY_TIME || key->type == KEY_ADDRESS)
		return eformat(key->type == KEY_ADDRESS ? "0x%" PRIx64 : "%" PRIu64, value - 1);
	char *text = estrdup(profile_text(profile, (uint32_t)value));

	if (is_compiled && streq(key->name, "symbol"))
		name_across_builds(text);
	return text;
}

/* Returns the text by which a key's value is matched between the sides. Builds lie in different
 * directories, so paths match by base name. A file that only one side has may have been renamed, as
 * a library is with each version, so its functions match by their names alone. */
static const char *identity_of(const struct comparer *c, const struct key *key, const char *text,
			       bool has_symbol)
{
	const char *name = path_base(text);

	if (key->type != KEY_PATH)
		return text;
	return !has_symbol || (strpool_find(&c->paths[SIDE_BASE], name) &&
			       strpool_find(&c->paths[SIDE_NEW], name))
		       ? name
		       : "";
}

static void add_group(struct comparer *c, enum side side, const struct group *group,
		      const struct difference *total)
{
	scoped(buf_release) struct buf identity = { 0 };
	const char *values[MAX_KEYS] = { 0 };
	int symbol = keys_find(c->keys, "symbol");
	const char *source = profile_text(
		c->profiles[side], c->has_scripts ? (uint32_t)group->values[c->keys->len] : 0);
	scoped(free_pointer) char *lasting = source_across_releases(source);

	buf_printf(&identity, "%s" LIST_MARK "%s", total->event, lasting);
	for (size_t i = 1; i < c->keys->len; i++) {
		scoped(free_pointer) char *text =
			spell(c->profiles[side], c->keys->at[i], group->values[i], !*source);

		values[i] = *text ? strpool_get(&c->out->texts, strpool_add(&c->out->texts, text))
				  : NULL;
		buf_printf(
			&identity, LIST_MARK "%s",
			identity_of(c, c->keys->at[i], text, symbol >= 0 && group->values[symbol]));
	}
	size_t number = strpool_add(&c->identities, buf_text(&identity)) - 1;

	if (number == c->out->rows.len)
		vec_add(&c->out->rows, { .event = total->event, .unit = total->unit });
	struct difference *row = &c->out->rows.at[number];

	if (!row->counts[side].samples) {
		memcpy(row->values, values, sizeof(values));
		row->source =
			*source ? strpool_get(&c->out->texts, strpool_add(&c->out->texts, source))
				: NULL;
	}
	count_add(&row->counts[side], group->count);
}

/* Returns the number of standard deviations whose two-sided tail probability is `chance`. */
static double deviations_for(double chance)
{
	double low = 0;
	double high = 10;

	for (int step = 0; step < 40; step++)
		*(erfc((low + high) / 2 / M_SQRT2) > chance ? &low : &high) = (low + high) / 2;
	return high;
}

static struct change change_of(const double values[SIDES], double variance, double deviations)
{
	double value = values[SIDE_NEW] - values[SIDE_BASE];

	return (struct change){ value, value - deviations * sqrt(variance),
				value + deviations * sqrt(variance) };
}

/* Returns the mean weight of the samples in `part`, relative to the mean weight in `whole`. */
static double heaviness(struct count part, struct count whole)
{
	return part.samples ? count_percent(part, whole) / 100 * (double)whole.samples /
				      (double)part.samples
			    : 1;
}

/* Returns the variance that the samples in `part` add to a count of samples of average weight. */
static double spread_of(struct count part, struct count whole)
{
	return pow(heaviness(part, whole), 2) * ((double)part.samples + 1);
}

/* Computes a row's changes and their confidence intervals. Shares are binomial and counts are
 * Poisson. One extra sample on each side keeps the intervals valid where a side has none. */
static void weigh(struct difference *row, const struct difference *total, double deviations)
{
	double share_variance = 0;
	double cost_variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		struct count own = row->counts[side];
		struct count whole = total->counts[side];
		struct count rest = { whole.samples - own.samples, whole.weight - own.weight };
		double all = (double)whole.samples;
		double part = count_percent(own, whole) / 100;
		double smoothed = (part * all + 1) / (all + 2);
		double of_one = total->cost[side] / all;

		row->percent[side] = 100 * part;
		row->cost[side] = total->cost[side] * part;
		share_variance += 1e4 *
				  (pow(1 - smoothed, 2) * spread_of(own, whole) +
				   pow(smoothed, 2) * spread_of(rest, whole)) /
				  pow(all + 2, 2);
		cost_variance += of_one * of_one * spread_of(own, whole);
	}
	row->share = change_of(row->percent, row == total ? 0 : share_variance, deviations);
	row->growth = change_of(row->cost, cost_variance, deviations);
	row->growth_percent =
		total->cost[SIDE_BASE] > 0 ? 100 * row->growth.low / total->cost[SIDE_BASE] : 0;
	row->is_significant = row->growth.low > 0 || row->growth.high < 0 || row->share.low > 0 ||
			      row->share.high < 0;
}

static int largest_first(const void *left, const void *right)
{
	const struct difference *a = left;
	const struct difference *b = right;
	int order = COMPARE(fabs(b->growth.value), fabs(a->growth.value));

	return order ?: COMPARE(b->counts[SIDE_NEW].samples, a->counts[SIDE_NEW].samples);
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

static void compare_event(struct comparer *c, const struct groups groups[SIDES],
			  const struct event_total *events[SIDES])
{
	struct difference *total = vec_add(&c->out->totals, total_of(c, events));
	size_t first = c->out->rows.len;

	for (enum side side = 0; side < SIDES; side++) {
		vec_each(group, &groups[side]) {
			if (group->event == events[side])
				add_group(c, side, group, total);
		}
	}
	size_t count = c->out->rows.len - first;
	/* Each row is tested twice. FALSE_ALARMS applies to all tests together. */
	double deviations = deviations_for(FALSE_ALARMS / (double)(2 * count + 1));

	weigh(total, total, deviations);
	for (size_t i = first; i < c->out->rows.len; i++)
		weigh(&c->out->rows.at[i], total, deviations);
	if (count)
		qsort(c->out->rows.at + first, count, sizeof(struct difference), largest_first);
}

static void list_paths(struct comparer *c, enum side side, const struct groups *groups)
{
	vec_each(group, groups) {
		for (size_t i = 1; i < c->keys->len; i++) {
			if (c->keys->at[i]->type == KEY_PATH)
				strpool_add(&c->paths[side],
					    path_base(profile_text(c->profiles[side],
								   (uint32_t)group->values[i])));
		}
	}
}

struct error *compare_profiles(const struct profile *profiles[SIDES], const struct key_list *keys,
			       struct comparison *out)
{
	struct comparer c = { .profiles = profiles, .keys = keys, .out = out };
	struct groups groups[SIDES] = { 0 };
	struct key_list finer = *keys;

	c.has_scripts = keys_find(keys, "symbol") >= 0 || keys_find(keys, "file") >= 0;
	if (c.has_scripts)
		keys_add_script(&finer);
	for (enum side side = 0; side < SIDES; side++) {
		groups_build(profiles[side], &finer, &groups[side]);
		list_paths(&c, side, &groups[side]);
	}
	vec_each(later, &profiles[SIDE_NEW]->events) {
		vec_each(earlier, &profiles[SIDE_BASE]->events) {
			if (earlier->selected.samples && later->selected.samples &&
			    streq(profile_text(profiles[SIDE_BASE], earlier->name),
				  profile_text(profiles[SIDE_NEW], later->name)))
				compare_event(&c, groups,
					      (const struct event_total *[]){ earlier, later });
		}
	}
	for (enum side side = 0; side < SIDES; side++) {
		groups_release(&groups[side]);
		strpool_release(&c.paths[side]);
	}
	strpool_release(&c.identities);
	if (out->totals.len)
		return NULL;
	return error_remedy(error_failed("the two selections have no event in common"),
			    "collect both with the same --event");
}

void comparison_release(struct comparison *comparison)
{
	vec_release(&comparison->totals);
	vec_release(&comparison->rows);
	strpool_release(&comparison->texts);
}
