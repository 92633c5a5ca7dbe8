#include "pp/fleet/slices.h"

#include "libbase/text/text.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/time/format.h"

#define MAX_SLICES 20000000
#define MAX_TRIES 3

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
	if (list->last_day)
		buf_printf(&sql, " AND day <= toDate(%u)", list->last_day);
	if (since != INT64_MIN)
		buf_printf(&sql, " AND until_ns >= %" PRId64, since);
	if (until != INT64_MAX)
		buf_printf(&sql, " AND since_ns < %" PRId64, until);
	if (range.run != DB_RUN_ALL && range.run != DB_RUN_LATEST)
		buf_printf(&sql, " AND run = %u", range.run);
	return buf_text(&sql);
}

struct feed *slice_list_feed(const struct slice_list *list, uint64_t source)
{
	uint32_t at = set_find(&list->feeds, &source, sizeof(source));

	return at == UINT32_MAX ? NULL : &list->feeds.at[at];
}

static struct error *list_feeds(struct slice_list *list, const struct selection *selection,
				struct texts *notes)
{
	scoped(free_pointer) char *condition = condition_for(list, selection->range);
	size_t unmarked = 0;
	struct cursor c;

	TRY(client_select(
		list->client, NULL, &c,
		"SELECT source, host, max(cpus), max(until_ns), min(day), max(day) FROM slices WHERE %s GROUP BY source, host",
		condition));
	while (cursor_left(&c)) {
		struct feed feed = { .id = row_u64(&c) };

		feed.host = row_text(&c, &list->strings);
		uint32_t cpus = cursor_le32(&c);

		feed.end = row_time(&c);
		uint16_t first_day = row_day(&c);
		uint16_t last_day = row_day(&c);

		if (!selects_host(selection, strpool_get(&list->strings, feed.host)))
			continue;
		if (list->has_marks && range_of(list, feed.host)->until == INT64_MIN) {
			unmarked++;
			continue;
		}
		set_find_or_add(&list->feeds, &feed, sizeof(feed.id));
		while (list->cpus.len <= feed.host)
			vec_add(&list->cpus, 0);
		list->cpus.at[feed.host] = MAX(list->cpus.at[feed.host], cpus);
		fleet_days_add(&list->days, first_day);
		fleet_days_add(&list->days, last_day);
	}
	if (unmarked)
		texts_add_once(notes, "%zu host%s without that mark %s left out", unmarked,
			       plural(unmarked), unmarked == 1 ? "is" : "are");
	return client_check(list->client, &c);
}

static bool range_holds(struct db_range outer, struct db_range inner)
{
	return outer.since <= inner.since && outer.until >= inner.until;
}

struct error *slice_list_choose_hosts(struct slice_list *list, const struct selection *selection,
				      struct texts *notes)
{
	if (list->has_feeds && list->host_globs == selection->hosts.len &&
	    range_holds(list->feeds_range, selection->range))
		return NULL;
	list->has_feeds = list->is_filled = false;
	list->days = (struct fleet_days){ 0 };
	set_release(&list->feeds);
	TRY(list_feeds(list, selection, notes));
	list->has_feeds = true;
	list->feeds_range = selection->range;
	list->host_globs = selection->hosts.len;
	return NULL;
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
		struct listed_slice *slice =
			vec_add(&list->slices, { .source = row_u64(&c), .slices = 1 });

		slice->attempt = row_u64(&c);
		slice->first = row_u64(&c);
		slice->last = row_u64(&c);
		slice->start = row_time(&c);
		slice->end = row_time(&c);
		slice->covered = row_duration(&c);
		slice->longest = slice->end - slice->start;
		slice->boot = cursor_le32(&c);
		slice->run = cursor_le32(&c);
		slice->mark = row_text(&c, &list->strings);
		slice->day = row_day(&c);
		slice->lot = (uint16_t)cursor_fixed(&c, 2, false);
	}
	return client_check(list->client, &c);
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
		if (is_repeat && !slice->is_chain)
			continue;
		const struct host_range *range =
			list->has_marks ? range_of(list, slice->host) : NULL;

		if (!slice->is_chain)
			vec_add(&open, *slice);
		if (!range || span_is_in(slice->start, slice->end, range->since, range->until))
			list->slices.at[kept++] = *slice;
	}
	list->slices.len = kept;
	vec_sort(&list->slices, by_start);
}

/* Whether the cell's slices all count, and all in one time step. */
static bool cell_fits(struct slice_list *list, const struct cell *cell, struct db_range range,
		      struct grain grain)
{
	const struct feed *feed = slice_list_feed(list, cell->source);

	if (list->has_marks) {
		range.since = MAX(range.since, range_of(list, feed->host)->since);
		range.until = MIN(range.until, range_of(list, feed->host)->until);
	}
	return cell->length <= grain.longest && cell->end <= feed->end &&
	       cell->first_start >= range.since && cell->last_start < range.until &&
	       (!grain.step || step_start(cell->first_start, grain.step) ==
				       step_start(cell->last_start, grain.step));
}

/* One try at filling the list. */
struct listing {
	struct slice_list *list;
	struct db_range range;
	struct grain grain;
	struct attachments attached;
	struct buf condition; /* for the commits that are not listed yet */
	uint64_t commits;     /* how many those are */
	bool was_overtaken;   /* a push has tangled a cell that was already listed */
};

static void listing_release(struct listing *l)
{
	attachments_release(&l->attached);
	buf_release(&l->condition);
}

static void add_chains(struct slice_list *list, const struct cell *cell,
		       const struct summaries *found, const struct summary *summary)
{
	struct feed *feed = slice_list_feed(list, cell->source);

	feed->hashes += cell->hashes;
	for (size_t i = summary->first_chain; i < summary->end_chain; i++) {
		const struct chain *chain = &found->chains.at[i];

		vec_add(&list->slices,
			{ .source = cell->source,
			  .attempt = summary->attempt,
			  .start = chain->start,
			  .end = chain->end,
			  .covered = chain->covered,
			  .longest = chain->longest,
			  .slices = chain->slices,
			  .boot = chain->boot,
			  .run = chain->run,
			  .host = feed->host,
			  .mark = strpool_add(&list->strings,
					      strpool_get(&found->marks, chain->mark)),
			  .day = cell->last_day,
			  .is_chain = true });
	}
}

static void keep_summed(struct cells *cells)
{
	size_t kept = 0;

	vec_each(cell, cells) {
		if (cell->is_summed)
			cells->at[kept++] = *cell;
	}
	cells->len = kept;
}

/* Lists the chains of those cells of one length that fit and have a summary. */
static struct error *list_summed(struct listing *l, int64_t length)
{
	scoped(summaries_release) struct summaries found = { 0 };
	struct slice_list *list = l->list;

	TRY(cells_list(&list->cells, list->client, &l->attached, buf_text(&l->condition), length));
	l->was_overtaken |= cells_find_tangles(&list->cells);
	vec_each(cell, &list->cells) {
		TRY(client_check(list->client, &(struct cursor){ .overrun = !slice_list_feed(
									 list, cell->source) }));
		if (cell->is_summed || cell->is_tangled ||
		    !cell_fits(list, cell, l->range, l->grain))
			continue;
		summaries_want(&found, cell_fingerprint(cell), cell->first_start);
	}
	TRY(summaries_find(&found, list->client));
	l->commits = 0;
	vec_each(cell, &list->cells) {
		const struct summary *summary = summaries_get(&found, cell_fingerprint(cell));

		if (cell->is_summed)
			continue;
		cell->is_summed = summary;
		if (summary)
			add_chains(list, cell, &found, summary);
		else
			l->commits += cell->commits;
	}
	keep_summed(&list->cells);
	cells_exclude(&list->cells, length, &l->attached, &l->condition);
	return NULL;
}

static struct error *count_commits(struct listing *l)
{
	struct cursor c;

	TRY(client_select(l->list->client, &l->attached, &c, "SELECT count() FROM slices WHERE %s",
			  buf_text(&l->condition)));
	l->commits = cursor_left(&c) ? row_u64(&c) : 0;
	return client_check(l->list->client, &c);
}

static struct error *check_size(const struct listing *l)
{
	uint64_t slices = l->commits + l->list->slices.len;

	if (MAX(slices, l->commits) <= MAX_SLICES)
		return NULL;
	return error_remedy(
		error_failed("the selection has %s slices, and the limit is %s",
			     show_count(slices).text, show_count(MAX_SLICES).text),
		"select a shorter range with --since, or fewer hosts with --host; after 'everprof push --summarize', a host's hour counts as one slice, in a query without callers, lines, pids or steps under an hour");
}

/* Lists the remaining commits one by one. */
static struct error *list_rest(struct listing *l)
{
	struct slice_list *list = l->list;
	size_t summed = list->cells.len;
	size_t kept = list->slices.len;
	size_t first = kept;

	TRY(read_slices(list, &l->attached, buf_text(&l->condition)));
	for (size_t i = first; i < list->slices.len; i++) {
		struct listed_slice slice = list->slices.at[i];
		struct feed *feed = slice_list_feed(list, slice.source);

		TRY(client_check(list->client, &(struct cursor){ .overrun = !feed }));
		if (slice.end > feed->end)
			continue;
		slice.host = feed->host;
		feed->hashes += attempt_hash(slice.attempt);
		list->slices.at[kept++] = slice;
		if (summed)
			cells_add_commit(&list->cells, (struct cell){ .source = slice.source,
								      .length = HOUR,
								      .first_start = slice.start,
								      .end = slice.end,
								      .first = slice.first,
								      .last = slice.last });
	}
	list->slices.len = kept;
	l->was_overtaken |= cells_find_tangles(&list->cells);
	keep_summed(&list->cells);
	return NULL;
}

static struct error *try_listing(struct listing *l, const char *condition)
{
	struct slice_list *list = l->list;
	struct buf *sources = attachments_add(&l->attached, "_sources", "id UInt64");

	list->slices.len = list->cells.len = 0;
	vec_each(feed, &list->feeds) {
		row_put(sources, feed->id, 8);
		feed->hashes = 0;
	}
	if (!list->feeds.len)
		return NULL;
	buf_printf(&l->condition, "%s AND source IN _sources", condition);
	if (l->grain.longest >= DAY)
		TRY(list_summed(l, DAY));
	if (l->grain.longest < HOUR)
		TRY(count_commits(l));
	else if (l->grain.longest < DAY || l->commits)
		TRY(list_summed(l, HOUR));
	TRY(check_size(l));
	return l->commits ? list_rest(l) : NULL;
}

static struct error *fill(struct slice_list *list, const char *condition, struct db_range range,
			  struct grain grain)
{
	for (unsigned tries = 1;; tries++) {
		scoped(listing_release) struct listing l = { list, range, .grain = grain };

		if (!list->has_summaries || tries == MAX_TRIES)
			l.grain.longest = 0;
		TRY(try_listing(&l, condition));
		if (!l.was_overtaken)
			break;
	}
	drop_repeats(list);
	return NULL;
}

struct error *slice_list_fill(struct slice_list *list, struct db_range range, struct grain grain)
{
	bool serves = list->is_filled && range_holds(list->range, range);

	vec_each(cell, &list->cells)
		serves = serves && cell_fits(list, cell, range, grain);
	if (serves)
		return NULL;
	scoped(free_pointer) char *condition = condition_for(list, range);

	list->is_filled = false;
	TRY(fill(list, condition, range, grain));
	list->is_filled = true;
	list->range = range;
	return NULL;
}

struct error *slice_list_fill_cells(struct slice_list *list, const struct cell *cells, size_t count)
{
	struct db_range range = DB_EVERYTHING;
	struct fleet_days days = { 0 };

	range.since = cells->first_start - cells->first_start % cells->length;
	range.until = range.since + cells->length;
	fleet_days_add(&days, fleet_day(range.since));
	for (size_t i = 0; i < count; i++) {
		set_find_or_add(&list->feeds, (&(struct feed){ cells[i].source, .end = INT64_MAX }),
				sizeof(uint64_t));
		fleet_days_add(&days, cells[i].last_day);
	}
	scoped(free_pointer) char *condition =
		eformat(IN_DAYS " AND since_ns >= %" PRId64 " AND since_ns < %" PRId64, days.first,
			days.last, range.since, range.until);

	return fill(list, condition, range, (struct grain){ .longest = cells->length - 1 });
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
	set_release(&list->feeds);
	vec_release(&list->cells);
	vec_release(&list->slices);
	vec_release(&list->cpus);
}
