#include "pp/compare/comparer.h"

#include <math.h>

#include "libbase/text/text.h"
#include "pp/profile/clones.h"
#include "pp/profile/language.h"

#define FALSE_ALARMS 0.05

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

uint32_t comparer_row(struct comparer *c, enum side side, const struct group *group,
		      uint32_t callee)
{
	const struct difference *total = comparer_total(c);
	scoped(buf_release) struct buf identity = { 0 };
	const char *values[MAX_KEYS] = { 0 };
	int symbol = keys_find(c->keys, "symbol");
	const char *source = profile_text(
		c->profiles[side], c->has_scripts ? (uint32_t)group->values[c->keys->len] : 0);
	scoped(free_pointer) char *lasting = source_across_releases(source);

	buf_printf(&identity, "%s" LIST_MARK "%u" LIST_MARK "%s", total->event, callee, lasting);
	for (size_t i = 1; i < c->keys->len; i++) {
		scoped(free_pointer) char *text =
			spell(c->profiles[side], c->keys->at[i], group->values[i], !*source);

		values[i] = *text ? strpool_get(&c->out->texts, strpool_add(&c->out->texts, text))
				  : NULL;
		buf_printf(
			&identity, LIST_MARK "%s",
			identity_of(c, c->keys->at[i], text, symbol >= 0 && group->values[symbol]));
	}
	uint32_t number = strpool_add(&c->identities, buf_text(&identity)) - 1;

	if (number == c->out->rows.len)
		vec_add(&c->out->rows,
			{ .event = total->event, .unit = total->unit, .callee = callee });
	struct difference *row = &c->out->rows.at[number];

	if (!row->counts[side].samples) {
		memcpy(row->values, values, sizeof(values));
		row->source =
			*source ? strpool_get(&c->out->texts, strpool_add(&c->out->texts, source))
				: NULL;
	}
	return number;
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
	if (db_is_usage(total->event)) /* these are read, and not sampled */
		share_variance = cost_variance = 0;
	row->share = change_of(row->percent, row == total ? 0 : share_variance, deviations);
	row->growth = change_of(row->cost, cost_variance, deviations);
	row->growth_percent =
		total->cost[SIDE_BASE] > 0 ? 100 * row->growth.low / total->cost[SIDE_BASE] : 0;
	row->is_significant = row->growth.low > 0 || row->growth.high < 0 || row->share.low > 0 ||
			      row->share.high < 0;
}

void comparer_weigh(struct comparer *c, size_t first)
{
	struct difference *total = comparer_total(c);
	/* Each row is tested twice. FALSE_ALARMS applies to all tests together. */
	double deviations =
		deviations_for(FALSE_ALARMS / (double)(2 * (c->out->rows.len - c->first_row) + 1));

	if (first == c->first_row)
		weigh(total, total, deviations);
	for (size_t i = first; i < c->out->rows.len; i++)
		weigh(&c->out->rows.at[i], total, deviations);
}
