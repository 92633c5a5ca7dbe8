#include "pp/fleet/slices.h"

#include "libbase/text/text.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/time/parse.h"
#include "pp/time/range.h"

#define MAX_SLICES 20000000

/* One end of a range. */
struct bound {
	const char *option, *text;
	bool is_mark;
	int64_t time;
};

struct use {
	uint32_t host, name;
	int64_t time;
};

struct uses {
	struct use *at; /* by host, then in order of time */
	size_t len, cap;
};

static struct error *list_marks(struct slice_list *list, const struct selection *selection,
				struct uses *out)
{
	struct cursor c;

	TRY(client_select(
		list->client, NULL, &c,
		"SELECT DISTINCT host, mark, until_ns FROM slices WHERE mark != '' AND day >= toDate(%u) ORDER BY host, until_ns",
		list->first_day));
	while (cursor_left(&c)) {
		struct use use = { .host = row_text(&c, &list->strings) };

		use.name = row_text(&c, &list->strings);
		use.time = (int64_t)row_u64(&c);
		if (selects_host(selection, strpool_get(&list->strings, use.host)))
			vec_add(out, use);
	}
	return client_check(list->client, &c);
}

/* Returns the time of a mark, chosen as on one machine: its first use after `after`, or else its
 * latest use. Returns INT64_MIN if the mark was never used. */
static int64_t find_use(const struct slice_list *list, const struct use *first,
			const struct use *end, const char *name, int64_t after)
{
	int64_t time = INT64_MIN;

	for (const struct use *use = first; use < end && time <= after; use++) {
		if (strcasecmp(strpool_get(&list->strings, use->name), name) == 0)
			time = use->time;
	}
	return time;
}

static struct error *read_bound(struct bound *bound, int64_t now, int64_t after)
{
	struct error *err = bound->text ? time_parse(bound->text, now, after, &bound->time) : NULL;

	bound->is_mark = err && err->kind == ERROR_FAILED;
	if (bound->is_mark)
		error_free(TAKE(err));
	return error_wrap(err, "%s", bound->option);
}

static struct error *add_range(struct slice_list *list, const struct use *first,
			       const struct use *end, struct bound from, struct bound to)
{
	if (from.is_mark)
		from.time = find_use(list, first, end, from.text, INT64_MAX);
	if (from.is_mark && from.time == INT64_MIN)
		return NULL;
	TRY(read_bound(&to, clock_wall(), from.time));
	if (to.is_mark)
		to.time = find_use(list, first, end, to.text, from.text ? from.time : INT64_MAX);
	if (to.time > from.time)
		set_find_or_add(&list->ranges,
				(&(struct host_range){ first->host, from.time, to.time }),
				sizeof(uint32_t));
	return NULL;
}

struct error *slice_list_resolve(struct slice_list *list, const char *since, const char *until,
				 struct selection *selection)
{
	struct bound from = { "--since", since, .time = INT64_MIN };
	struct bound to = { "--until", until, .time = INT64_MAX };
	scoped(vec_free) struct uses uses = { 0 };
	int64_t now = clock_wall();

	TRY(read_bound(&from, now, INT64_MIN));
	TRY(read_bound(&to, now, from.time));
	list->has_marks = from.is_mark || to.is_mark;
	if (!list->has_marks)
		return range_resolve(selection->directory, since, until, now, &selection->range);
	TRY(list_marks(list, selection, &uses));
	for (size_t first = 0, end = 0; first < uses.len; first = end) {
		while (end < uses.len && uses.at[end].host == uses.at[first].host)
			end++;
		TRY(add_range(list, &uses.at[first], &uses.at[end], from, to));
	}
	if (list->ranges.len)
		return NULL;
	return error_remedy(
		error_usage("no host has a range%s%s%s%s", since ? " since " : "", since ?: "",
			    until ? " until " : "", until ?: ""),
		"give times, such as 03:10 or -15m, or marks that the hosts have pushed");
}

static struct host_range *range_of(struct slice_list *list, uint32_t host)
{
	/* A host that is not listed gets an empty range. */
	struct host_range none = { host, INT64_MAX, INT64_MIN };
	uint32_t at = set_find_or_add(&list->ranges, &none, sizeof(host));

	return &list->ranges.at[at];
}

static char *condition_for(const struct slice_list *list, struct db_range range)
{
	struct buf sql = { 0 };
	int64_t since = INT64_MAX;
	int64_t until = INT64_MIN;

	vec_each(each, &list->ranges) {
		since = MIN(since, each->since);
		until = MAX(until, each->until);
	}
	since = list->has_marks ? MAX(since, range.since) : range.since;
	until = list->has_marks ? MIN(until, range.until) : range.until;
	buf_printf(&sql, "day >= toDate(%u)", MAX(list->first_day, fleet_day(since)));
	if (since != INT64_MIN)
		buf_printf(&sql, " AND until_ns >= %" PRId64, since);
	if (until != INT64_MAX)
		buf_printf(&sql, " AND since_ns < %" PRId64, until);
	if (range.run != DB_RUN_ALL && range.run != DB_RUN_LATEST)
		buf_printf(&sql, " AND run = %u", range.run);
	return buf_text(&sql);
}

/* A database on one host. */
struct feed {
	uint64_t id;
	uint32_t host;
};

struct feeds {
	struct feed *at;
	size_t len, cap;
	struct hash_index index;
};

static void feeds_release(struct feeds *sources)
{
	set_release(sources);
}

static struct error *list_sources(struct slice_list *list, const struct selection *selection,
				  const char *condition, struct feeds *out, struct texts *notes)
{
	uint64_t slices = 0;
	size_t unmarked = 0;
	struct cursor c;

	TRY(client_select(
		list->client, NULL, &c,
		"SELECT source, host, max(cpus), count() FROM slices WHERE %s GROUP BY source, host",
		condition));
	while (cursor_left(&c)) {
		struct feed source = { .id = row_u64(&c) };

		source.host = row_text(&c, &list->strings);
		uint32_t cpus = cursor_le32(&c);
		uint64_t count = row_u64(&c);

		if (!selects_host(selection, strpool_get(&list->strings, source.host)))
			continue;
		if (list->has_marks && range_of(list, source.host)->until == INT64_MIN) {
			unmarked++;
			continue;
		}
		set_find_or_add(out, &source, sizeof(source.id));
		while (list->cpus.len <= source.host)
			vec_add(&list->cpus, 0);
		list->cpus.at[source.host] = MAX(list->cpus.at[source.host], cpus);
		slices += count;
	}
	if (unmarked)
		texts_add_once(notes, "%zu host%s without that mark %s left out", unmarked,
			       plural(unmarked), unmarked == 1 ? "is" : "are");
	if (slices > MAX_SLICES)
		return error_remedy(
			error_failed("the selection has %s slices, and the limit is %s",
				     show_count(slices).text, show_count(MAX_SLICES).text),
			"select a shorter range with --since, or fewer hosts with --host");
	return client_check(list->client, &c);
}

static struct error *read_slices(struct slice_list *list, const struct attachments *attached,
				 const char *condition)
{
	struct cursor c;

	TRY(client_select(
		list->client, attached, &c,
		"SELECT source, attempt, first_slice, last_slice, since_ns, until_ns, covered_ns, toUInt32(cityHash64(boot_id) %% 4294967296), run, mark, day, lot FROM slices WHERE %s",
		condition));
	while (cursor_left(&c)) {
		struct listed_slice *slice = vec_add(&list->slices, { .source = row_u64(&c) });

		slice->attempt = row_u64(&c);
		slice->first = row_u64(&c);
		slice->last = row_u64(&c);
		slice->start = (int64_t)row_u64(&c);
		slice->end = (int64_t)row_u64(&c);
		slice->covered = (int64_t)row_u64(&c);
		slice->boot = cursor_le32(&c);
		slice->run = cursor_le32(&c);
		slice->mark = row_text(&c, &list->strings);
		slice->day = (uint16_t)cursor_fixed(&c, 2, false);
		slice->lot = (uint16_t)cursor_fixed(&c, 2, false);
		c.overrun |= MIN(slice->start, slice->end) < 0 ||
			     MAX(slice->start, slice->end) > DB_LATEST_TIME || slice->covered < 0;
	}
	return client_check(list->client, &c);
}

static struct error *read_slices_of(struct slice_list *list, const char *condition,
				    struct feeds *sources)
{
	scoped(attachments_release) struct attachments attached = { 0 };
	scoped(free_pointer) char *narrower = eformat("%s AND source IN _sources", condition);
	struct buf *wanted = attachments_add(&attached, "_sources", "id UInt64");
	size_t known = sources->len;

	vec_each(source, sources)
		row_put(wanted, source->id, 8);
	TRY(read_slices(list, &attached, narrower));
	vec_each(slice, &list->slices)
		slice->host = set_entry(sources, &(struct feed){ .id = slice->source }, host)->host;
	return client_check(list->client, &(struct cursor){ .overrun = sources->len > known });
}

static int widest_first(const void *left, const void *right)
{
	const struct listed_slice *a = left;
	const struct listed_slice *b = right;

	return COMPARE(a->source, b->source) ?: COMPARE(a->first, b->first) ?: COMPARE(b->last, a->last) ?: COMPARE(a->attempt, b->attempt);
}

static int by_start(const void *left, const void *right)
{
	const struct listed_slice *a = left;
	const struct listed_slice *b = right;

	return COMPARE(a->start, b->start) ?: widest_first(a, b);
}

/* Drops the duplicates of slices that were pushed twice, either alone or as part of a slice that
 * was rolled up since. Times are compared as well as sequence numbers, because a restored database
 * reuses its numbers. */
static void drop_repeats(struct slice_list *list)
{
	/* The kept slices that may contain the current one. */
	scoped(vec_free) VEC(struct listed_slice) open = { 0 };
	size_t kept = 0;

	vec_sort(&list->slices, widest_first);
	vec_each(slice, &list->slices) {
		size_t still = 0;
		bool is_repeat = false;

		vec_each(other, &open) {
			if (other->source != slice->source || other->last < slice->first)
				continue;
			is_repeat |= other->last >= slice->last && other->start <= slice->start &&
				     other->end >= slice->end;
			open.at[still++] = *other;
		}
		open.len = still;
		if (is_repeat)
			continue;
		const struct host_range *range =
			list->has_marks ? range_of(list, slice->host) : NULL;

		vec_add(&open, *slice);
		if (!range || span_is_in(slice->start, slice->end, range->since, range->until))
			list->slices.at[kept++] = *slice;
	}
	list->slices.len = kept;
	vec_sort(&list->slices, by_start);
}

struct error *slice_list_fill(struct slice_list *list, const struct selection *selection,
			      struct texts *notes)
{
	struct db_range range = selection->range;

	if (list->is_filled && list->host_globs == selection->hosts.len &&
	    list->range.since <= range.since && list->range.until >= range.until)
		return NULL;
	scoped(free_pointer) char *condition = condition_for(list, range);
	scoped(feeds_release) struct feeds sources = { 0 };

	list->is_filled = false;
	list->slices.len = 0;
	TRY(list_sources(list, selection, condition, &sources, notes));
	if (sources.len)
		TRY(read_slices_of(list, condition, &sources));
	drop_repeats(list);
	list->is_filled = true;
	list->range = range;
	list->host_globs = selection->hosts.len;
	return NULL;
}

struct error *slice_list_fill_origin(struct slice_list *list, uint64_t origin, int64_t since)
{
	struct db_range range = DB_EVERYTHING;

	range.since = since;
	scoped(free_pointer) char *times = condition_for(list, range);
	scoped(free_pointer) char *condition =
		eformat("origin = %" PRIu64 " AND %s", origin, times);

	TRY(read_slices(list, NULL, condition));
	drop_repeats(list);
	return NULL;
}

void slice_list_release(struct slice_list *list)
{
	strpool_release(&list->strings);
	set_release(&list->ranges);
	vec_release(&list->slices);
	vec_release(&list->cpus);
}
