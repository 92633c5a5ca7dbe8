/* Sums a fleet's samples into buckets. ClickHouse groups the samples by the coarsest ids that the
 * query allows, and returns one context, location and stack to represent each group. Samples that
 * the filter rejects are summed too, so that the same query detects missing or duplicate rows. */
#include "libbase/text/text.h"
#include "pp/fleet/entries.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/scan/coverage.h"
#include "pp/scan/prune.h"

#define CROWDED 30 /* samples for each group that may be fetched */
#define SLACK 3	   /* fetch up to this many times max_buckets, since local pruning is finer */

static const struct {
	unsigned key;
	const char *column;
} tasks[] = { { BY_PID, "pid" }, { BY_TID, "tid" }, { BY_CPU, "cpu" } };

struct group_row {
	uint32_t time_step;
	uint32_t context, location, stack; /* indexes of entries; `stack` is plus one */
	uint32_t tasks[ARRAY_LEN(tasks)];
	bool is_rare;
	struct count count;
	uint64_t high_weight; /* see struct weight_sums */
};

struct summer {
	struct inquiry *inquiry;
	bool drops_copies;
	uint64_t rare_below; /* 0 for no pruning */
	VEC(struct group_row) rows;
	struct entries entries;
	uint64_t samples; /* including the samples that the filter rejected */
	size_t groups;	  /* including the groups that the filter rejected */
};

static void summer_release(struct summer *s)
{
	vec_release(&s->rows);
	entries_release(&s->entries);
}

static bool has_time_steps(const struct inquiry *inquiry)
{
	return inquiry->parts.has_groups;
}

static bool has_wide_weights(const struct inquiry *inquiry)
{
	return inquiry->profile->coverage.dropped_from_times;
}

static const char *who_key(unsigned keys)
{
	return keys & (BY_COMM | BY_CGROUP | BY_LABELS) ? "context"
	       : keys & BY_APP				? "app"
							: "event";
}

static void put_key(const struct inquiry *inquiry, const char *column, struct buf *sql)
{
	buf_printf(sql, ", %s%s", column, inquiry->filter.len ? " * kept" : "");
}

/* Returns the SQL that groups the samples. With `for_pruning`, it also selects the columns by which
 * rare groups are merged. The caller frees the text. */
static char *grouping(const struct summer *s, bool for_pruning)
{
	struct inquiry *inquiry = s->inquiry;
	unsigned keys = inquiry->keys;
	scoped(buf_release) struct buf source = { 0 };
	bool has_filter = inquiry->filter.len;
	struct weight_sums weight = parts_put_samples(
		&inquiry->parts, has_filter ? "context" : who_key(keys),
		has_filter || (keys & BY_SYMBOL) ? "function" : "image", s->drops_copies, &source);
	struct buf sql = { 0 };

	buf_printf(&sql, "SELECT sum(samples) AS n, %s AS w, any(context) AS c, any(place) AS p",
		   weight.low);
	if (has_wide_weights(inquiry))
		buf_printf(&sql, ", %s", weight.high);
	if (keys & BY_STACK)
		buf_puts(&sql, ", any(stack) AS s");
	if (has_time_steps(inquiry))
		buf_puts(&sql, ", moment");
	if (inquiry->filter.len)
		buf_printf(&sql, ", toUInt8(%s) AS kept", buf_text(&inquiry->filter));
	for (size_t i = 0; i < ARRAY_LEN(tasks); i++) {
		if (keys & tasks[i].key)
			buf_printf(&sql, ", any(%s)", tasks[i].column);
	}
	if (for_pruning)
		buf_printf(&sql, ", min(%s) AS who, any(image) AS i", who_key(keys));
	buf_printf(&sql, " FROM %s GROUP BY %s%s%s", buf_text(&source),
		   has_time_steps(inquiry) ? "moment, " : "", who_key(keys),
		   inquiry->filter.len ? " * kept, kept" : "");
	put_key(inquiry,
		keys & BY_ADDRESS  ? "place"
		: keys & BY_SYMBOL ? "function"
				   : "image",
		&sql);
	if (keys & BY_STACK)
		put_key(inquiry, keys & BY_ADDRESS ? "stack" : "route", &sql);
	for (size_t i = 0; i < ARRAY_LEN(tasks); i++) {
		if (keys & tasks[i].key)
			put_key(inquiry, tasks[i].column, &sql);
	}
	return buf_text(&sql);
}

static void read_group(struct summer *s, struct cursor *c)
{
	const struct inquiry *inquiry = s->inquiry;
	struct group_row row = { .count.samples = row_u64(c) };

	row.count.weight = row_u64(c);
	uint64_t context = row_u64(c);
	uint64_t location = row_u64(c);

	row.high_weight = has_wide_weights(inquiry) ? row_u64(c) : 0;
	uint64_t stack = inquiry->keys & BY_STACK ? row_u64(c) : 0;

	row.time_step = has_time_steps(inquiry) ? cursor_le32(c) : 0;
	bool is_kept = !inquiry->filter.len || cursor_byte(c);

	for (size_t i = 0; i < ARRAY_LEN(tasks); i++)
		row.tasks[i] = inquiry->keys & tasks[i].key ? cursor_le32(c) : 0;
	row.is_rare = s->rare_below && cursor_byte(c);
	c->overrun |= row.time_step >= inquiry->profile->time_steps.len;
	s->samples += row.count.samples;
	s->groups++;
	if (!is_kept)
		return;
	row.context = entries_want(&s->entries, TABLE_CONTEXTS, context);
	row.location = entries_want(&s->entries, TABLE_CODE, location);
	if (stack && !row.is_rare)
		row.stack = entries_want(&s->entries, TABLE_STACKS, stack) + 1;
	vec_add(&s->rows, row);
}

static struct error *ask(struct summer *s, const char *sql)
{
	struct cursor c;

	summer_release(s);
	s->entries = (struct entries){ 0 };
	s->samples = s->groups = 0;
	TRY(client_select(s->inquiry->client, &s->inquiry->parts.attached, &c, "%s", sql));
	while (cursor_left(&c))
		read_group(s, &c);
	return client_check(s->inquiry->client, &c);
}

/* Sets `rare_below` to the lowest power of two such that at most `max` groups have that many
 * samples, or to 0 if there are no more groups than that. */
static struct error *choose_rarity(struct summer *s, const char *groups, size_t max)
{
	uint64_t above = 0;
	struct cursor c;

	TRY(client_select(
		s->inquiry->client, &s->inquiry->parts.attached, &c,
		"SELECT toUInt64(roundToExp2(n)) AS size, count() FROM (%s) GROUP BY size ORDER BY size DESC",
		groups));
	while (cursor_left(&c) && above <= max) {
		uint64_t size = row_u64(&c);

		above += row_u64(&c);
		s->rare_below = above > max ? MAX(2 * size, 2) : 0;
	}
	return client_check(s->inquiry->client, &c);
}

static struct error *ask_pruned(struct summer *s, size_t max)
{
	const struct inquiry *inquiry = s->inquiry;
	scoped(free_pointer) char *groups = grouping(s, true);
	bool has_stacks = inquiry->keys & BY_STACK;
	scoped(free_pointer) char *kept = eformat("%s%s", has_time_steps(inquiry) ? ", moment" : "",
						  inquiry->filter.len ? ", kept" : "");
	uint64_t negligible = inquiry->profile->query->negligible;

	if (negligible > 1 &&
	    inquiry->samples / negligible <= max) /* so the others are sure to fit */
		s->rare_below = negligible;
	else
		TRY(choose_rarity(s, groups, max));
	if (!s->rare_below) {
		scoped(free_pointer) char *all = grouping(s, false);

		return ask(s, all);
	}
	scoped(free_pointer) char *sql =
		eformat("SELECT sum(n), sum(w), any(c), any(p)%s%s, n < %" PRIu64
			" AS rare FROM (%s) GROUP BY who, i, rare, if(rare, 0, p)%s%s",
			has_stacks ? ", any(s)" : "", kept, s->rare_below, groups,
			has_stacks ? ", if(rare, 0, s)" : "", kept);

	return ask(s, sql);
}

static struct error *ask_groups(struct summer *s)
{
	scoped(free_pointer) char *groups = grouping(s, false);
	const struct query *query = s->inquiry->profile->query;
	size_t max = SLACK * query->max_buckets;

	s->rare_below = 0;
	if (!max || has_wide_weights(s->inquiry) || query->selection.symbols.len ||
	    s->inquiry->moves_samples || (s->inquiry->keys & (BY_PID | BY_TID | BY_CPU)))
		return ask(s, groups);
	/* With so many samples in steps, fetching the groups first would nearly always be in vain.
	 */
	if (has_time_steps(s->inquiry) && s->inquiry->samples / CROWDED > max)
		return ask_pruned(s, max);
	scoped(free_pointer) char *limited = eformat("%s LIMIT %zu", groups, max + 1);

	TRY(ask(s, limited));
	return s->groups > max ? ask_pruned(s, max) : NULL;
}

/* Returns the location and the caller under which a group is shown. */
static struct call place_group(struct summer *s, const struct group_row *row)
{
	struct framing *framing = &s->inquiry->framing;
	const struct entry *code = &s->entries.of[TABLE_CODE].at[row->location];
	struct shown_stack callers = { 0 };
	struct call place;

	if (row->stack)
		callers = s->entries.of[TABLE_STACKS].at[row->stack - 1].stack;
	if (s->inquiry->moves_samples && framing_moves(framing, callers, code->role, &place))
		return place;
	return (struct call){ code->number,
			      framing_caller(framing, callers, code->role, code->number) };
}

static void add_buckets(struct summer *s)
{
	struct profile *profile = s->inquiry->profile;
	const struct entries *entries = &s->entries;
	scoped(free_pointer) uint32_t *pruned =
		ecalloc(profile->tables.images.len, sizeof(*pruned));
	struct group_row before = { .context = UINT32_MAX };
	struct bucket bucket = { 0 };

	vec_each(row, &s->rows) {
		if (row->context != before.context ||
		    memcmp(row->tasks, before.tasks, sizeof(row->tasks)) != 0) {
			struct db_context context =
				entries->contexts.contexts
					.at[entries->of[TABLE_CONTEXTS].at[row->context].number];

			context.pid = row->tasks[0];
			context.tid = row->tasks[1];
			context.cpu = row->tasks[2];
			bucket.context = coverage_context(profile, &entries->contexts, context,
							  s->inquiry->keys);
		}
		before = *row;
		bucket.time_step = row->time_step;
		struct call place = place_group(s, row);

		bucket.location = place.location;
		bucket.caller = place.caller;
		if (row->is_rare)
			bucket.location = pruned_location(
				profile, profile->locations.at[bucket.location].image, pruned);
		bucket.count = row->count;
		if (has_wide_weights(s->inquiry))
			bucket.count.weight = wide_scaled(
				wide_joined(row->count.weight, row->high_weight, WEIGHT_SHIFT),
				power_of_ten(profile_event(profile,
							   bucket_context(profile, &bucket)->event)
						     ->dropped_from_weights));
		profile_add_bucket(profile, bucket);
	}
}

struct error *inquiry_sum(struct inquiry *inquiry)
{
	scoped(summer_release) struct summer s = { .inquiry = inquiry };
	struct profile *profile = inquiry->profile;

	TRY(ask_groups(&s));
	/* Too many samples mean that something between a host and ClickHouse repeated an insert. */
	s.drops_copies = s.samples > inquiry->samples;
	if (s.drops_copies)
		TRY(ask_groups(&s));
	if (s.samples > inquiry->samples)
		return error_remedy(
			error_corrupt("the fleet has %s samples here, but its hosts pushed %s",
				      show_count(s.samples).text,
				      show_count(inquiry->samples).text),
			"rows were copied from one shard to another; select another range");
	if (s.samples < inquiry->samples) {
		profile->coverage.partial = true;
		texts_add_once(
			inquiry->notes,
			"ClickHouse has lost %s of the %s samples that were pushed, so the totals are partial",
			show_count(inquiry->samples - s.samples).text,
			show_count(inquiry->samples).text);
	}
	TRY(entries_fetch(&s.entries, inquiry));
	add_buckets(&s);
	profile->coverage.pruned_below = s.rare_below;
	if (!profile->query->selection.symbols.len)
		prune_finish(&(struct pruner){ profile, .settled = profile->buckets.len });
	return NULL;
}
