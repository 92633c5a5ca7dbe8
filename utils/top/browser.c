#include "utils/top/browser.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/annotate/annotate.h"
#include "pp/format/header.h"
#include "pp/format/table.h"
#include "pp/query/advice.h"
#include "pp/query/run.h"
#include "pp/report/report.h"
#include "pp/time/range.h"

#define LIVE_WINDOW (10 * SECOND)
#define SHORTEST_WINDOW SECOND
#define MAX_ROWS 2000

static const struct grouping {
	const char *key;
	size_t globs; /* the offset of this key's globs in a struct selection */
} groupings[] = {
	{ "image", offsetof(struct selection, images) },
	{ "app", offsetof(struct selection, apps) },
	{ "unit", offsetof(struct selection, units) },
	{ "cgroup", offsetof(struct selection, cgroups) },
	{ "comm", offsetof(struct selection, comms) },
	{ "container", offsetof(struct selection, containers) },
	{ "pod", offsetof(struct selection, pods) },
};

/* The screen cuts long lines short, so what follows the first semicolon gets a line of its own. */
static void break_before_facts(struct page *header)
{
	char *text = buf_text(&header->text);

	for (char *at = text; (at = strstr(at, "; ")); at = strchrnul(at + 2, '\n')) {
		at[0] = ' ';
		at[1] = '\n';
	}
}

static void lead_release(struct lead *lead)
{
	free(TAKE(lead->group));
	free(TAKE(lead->symbol));
}

static void forget(struct browser *browser)
{
	texts_release(&browser->header);
	texts_release(&browser->lines);
	free(TAKE(browser->titles));
	free(TAKE(browser->trouble));
	vec_each(lead, &browser->leads)
		lead_release(lead);
	vec_release(&browser->leads);
}

static struct error *find_held(struct browser *browser)
{
	const struct selection *selection = &browser->query->selection;

	return db_held_range(selection->directory, selection->range.run, &browser->held);
}

struct error *browser_open(struct browser *browser)
{
	struct query query = *browser->query;
	struct db_range range = query.selection.range;
	scoped(profile_release) struct profile profile = { 0 };
	bool has_range = range.since != INT64_MIN || range.until != INT64_MAX ||
			 range.after_slice || range.through_slice;

	TRY(find_held(browser));
	query.needs = (struct needs){ .totals_only = true };
	if (!has_range && browser->held.since <= browser->held.until)
		query.selection.range.since = browser->held.until - 1;
	TRY(query_run(&query, browser->symbolizer, &profile));
	browser->is_live = !has_range && profile.coverage.setup.run == DB_DAEMON_RUN;
	browser->length = LIVE_WINDOW;
	if (has_range && !profile.coverage.slices) {
		browser->until =
			range.until != INT64_MAX ? range.until : MAX(range.since, 0) + LIVE_WINDOW;
	} else if (!browser->is_live) {
		browser->until = profile.coverage.end;
		browser->length =
			browser->until - (has_range ? profile.coverage.start : browser->held.since);
	}
	browser->length = MAX(browser->length, 1);
	return NULL;
}

static void split_lines(struct page *page, struct texts *out)
{
	for (char *rest = buf_text(&page->text), *line; (line = strsep(&rest, "\n")) && rest;)
		texts_add(out, "%s", line);
}

static bool passes(const char *filter, const char *text, const char *other)
{
	return strcasestr(text, filter) || strcasestr(other, filter);
}

static void add_row(struct browser *browser, const struct profile *profile, const struct group *row,
		    struct table *table)
{
	bool of_symbols = browser->depth == AT_SYMBOLS;
	const char *name = profile_text(profile, (uint32_t)row->values[1]);
	const char *beside =
		of_symbols ? path_base(profile_text(profile, (uint32_t)row->values[2])) : "";
	const char *script = of_symbols ? profile_text(profile, (uint32_t)row->values[3]) : "";
	scoped(free_pointer) char *label = eformat(*script ? "%s (%s)" : "%s%s", name, script);
	double percent = count_percent(row->count, row->event->all);
	scoped(free_pointer) char *cores = eformat("%.2f", group_cores(row));

	if (browser->leads.len == MAX_ROWS ||
	    !passes(browser->levels[browser->depth].filter, label, beside))
		return;
	table_cell(table, STYLE_PLAIN, show_count(row->count.samples).text);
	table_cell(table, style_of_share(percent), show_percent(percent).text);
	table_cell(table, STYLE_PLAIN, group_cores(row) < 0 ? "" : cores);
	if (profile->events.len > 1)
		table_cell(table, STYLE_PLAIN, profile_text(profile, row->event->name));
	if (of_symbols)
		table_cell(table, STYLE_ASIDE, beside);
	table_cell(table, STYLE_PLAIN, *name ? label : of_symbols ? "(no symbols)" : "(none)");
	if (of_symbols)
		vec_add(&browser->leads, { estrdup(profile_text(profile, (uint32_t)row->values[2])),
					   estrdup(name) });
	else
		vec_add(&browser->leads, { *name ? estrdup(name) : NULL, NULL });
}

static struct error *load_table(struct browser *browser, struct query *query,
				struct profile *profile)
{
	const char *key =
		browser->depth == AT_SYMBOLS ? "symbol" : groupings[browser->grouping].key;
	scoped(groups_release) struct groups groups = { 0 };
	scoped(table_release) struct table table = { 0 };
	scoped(page_release) struct page page = { .colour = true };
	struct key_list keys = { 0 };

	TRY(keys_parse(browser->depth == AT_SYMBOLS ? "symbol,image" : key, &keys));
	if (browser->depth == AT_SYMBOLS)
		keys_add_script(&keys);
	query->needs = (struct needs){ .keys = keys_mask(&keys) };
	TRY(query_run(query, browser->symbolizer, profile));
	groups_build(profile, &keys, &groups);
	table_column(&table, "samples", ALIGN_RIGHT);
	table_column(&table, "%", ALIGN_RIGHT);
	table_column(&table, "cores", ALIGN_RIGHT);
	if (profile->events.len > 1)
		table_column(&table, "event", ALIGN_LEFT);
	if (browser->depth == AT_SYMBOLS)
		table_column(&table, "image", ALIGN_LEFT);
	table_column(&table, key, ALIGN_LEFT);
	vec_each(row, &groups)
		add_row(browser, profile, row, &table);
	table_render(&table, &page);
	split_lines(&page, &browser->lines);
	if (browser->lines.len) {
		browser->titles = browser->lines.at[0];
		memmove(browser->lines.at, browser->lines.at + 1,
			--browser->lines.len * sizeof(char *));
	}
	advise_on_names(profile, browser->symbolizer->notes);
	if (!profile->coverage.slices)
		advise_on_samples(profile, browser->symbolizer->notes);
	return NULL;
}

static struct error *write_callers(struct browser *browser, struct query *query,
				   struct profile *profile, struct page *page)
{
	struct report_settings settings = { .view = VIEW_CALLERS,
					    .threshold = 0.5,
					    .notes = browser->symbolizer->notes,
					    .stacks.focus = query->selection.symbols };

	query->selection.symbols = query->selection.images = (struct texts){ 0 };
	TRY(keys_parse("image,symbol", &settings.keys));
	query->needs = report_needs(&settings);
	TRY(query_run(query, browser->symbolizer, profile));
	return report_write(profile, &settings, page);
}

static struct error *load_code(struct browser *browser, struct query *query,
			       struct profile *profile)
{
	struct annotate_settings settings = *browser->sources;
	scoped(page_release) struct page page = { .colour = true };
	scoped(texts_release) struct texts lines = { 0 };
	bool is_past_header = false;
	struct error *err;

	settings.source = true;
	settings.assembly = browser->form == SHOWS_ASSEMBLY;
	query->needs = LISTING_NEEDS;
	if (browser->form == SHOWS_CALLERS)
		err = write_callers(browser, query, profile, &page);
	else
		err = query_run(query, browser->symbolizer, profile)
			      ?: annotate_write(profile, browser->symbolizer, &settings, &page);
	if (err && browser->form == SHOWS_SOURCE && profile->buckets.len) { /* no source lines */
		error_free(err);
		page.text.len = 0;
		settings.assembly = true;
		err = annotate_write(profile, browser->symbolizer, &settings, &page);
	}
	if (profile->query && (profile_samples(profile) || !listing_has_callers(profile)))
		advise_on_samples(profile, browser->symbolizer->notes);
	split_lines(&page, &lines);
	vec_each(line, &lines) {
		if (is_past_header && passes(browser->levels[AT_CODE].filter, *line, ""))
			texts_add(&browser->lines, "%s", *line);
		is_past_header |= !**line;
	}
	return err;
}

/* Narrows the selection to the time window and the chosen rows. Its lists then point into the
 * browser, and must not be freed. */
static void narrow(struct browser *browser, struct selection *selection)
{
	struct lead *group = &browser->levels[AT_SYMBOLS].chosen;
	struct lead *function = &browser->levels[AT_CODE].chosen;

	selection->range = (struct db_range){ browser->until - browser->length, browser->until,
					      .run = selection->range.run };
	selection->cgroups_are_exact = group->group && groupings[browser->grouping].globs ==
							       offsetof(struct selection, cgroups);
	if (group->group)
		*(struct texts *)((char *)selection + groupings[browser->grouping].globs) =
			(struct texts){ &group->group, 1, 1 };
	if (function->group) {
		selection->images = (struct texts){ &function->group, 1, 1 };
		selection->symbols = (struct texts){ &function->symbol, 1, 1 };
	}
}

/* New counts reorder the rows, so move the cursor to stay on the row that the user chose. */
static void follow_row(struct browser *browser, const struct lead *was)
{
	struct level *level = &browser->levels[browser->depth];

	for (size_t i = 0; was->group && i < browser->leads.len; i++) {
		const struct lead *lead = &browser->leads.at[i];

		if (lead->group && streq(lead->group, was->group) &&
		    streq(lead->symbol ?: "", was->symbol ?: ""))
			level->cursor = i;
	}
}

void browser_load(struct browser *browser)
{
	struct query query = *browser->query;
	scoped(profile_release) struct profile profile = { 0 };
	scoped(page_release) struct page header = { .colour = true };
	scoped(lead_release) struct lead was = { 0 };
	struct texts *notes = browser->symbolizer->notes;
	size_t cursor = browser->levels[browser->depth].cursor;

	if (cursor && cursor < browser->leads.len)
		was = (struct lead){ TAKE(browser->leads.at[cursor].group),
				     TAKE(browser->leads.at[cursor].symbol) };
	forget(browser);
	struct error *err = find_held(browser);

	if (browser->is_live)
		browser->until = browser->held.since <= browser->held.until ? browser->held.until
									    : clock_wall();
	texts_release(notes);
	narrow(browser, &query.selection);
	if (!err)
		err = browser->depth == AT_CODE ? load_code(browser, &query, &profile)
						: load_table(browser, &query, &profile);
	browser->shown_since = browser->until - browser->length;
	browser->shown_until = browser->until;
	if (profile.coverage.slices) {
		browser->shown_since = MIN(browser->shown_since, profile.coverage.start);
		browser->shown_until = MAX(browser->shown_until, profile.coverage.end);
	}
	if (profile.query)
		header_text(&profile, &header);
	err = err
		      ?: tour_describe(&browser->tour, browser->query, browser->symbolizer,
				       browser->shown_since, browser->shown_until, &header);
	break_before_facts(&header);
	split_lines(&header, &browser->header);
	follow_row(browser, &was);
	if (err || notes->len)
		browser->trouble = estrdup(err ? err->text : *notes->at);
	texts_release(notes);
	error_free(err);
}

static void move_to(struct browser *browser, int64_t until)
{
	if (browser->held.since > browser->held.until)
		return;
	browser->until =
		MIN(MAX(until, browser->held.since + browser->length), browser->held.until);
	browser->is_live = browser->until == browser->held.until;
}

void browser_step(struct browser *browser, int windows)
{
	move_to(browser, browser->until + windows * browser->length);
}

void browser_resize(struct browser *browser, bool wider)
{
	static const int64_t lengths[] = { SHORTEST_WINDOW, LIVE_WINDOW, MINUTE,
					   5 * MINUTE,	    15 * MINUTE, HOUR,
					   6 * HOUR,	    DAY,	 WEEK };
	int64_t now = browser->length;

	for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
		int64_t length = lengths[wider ? ARRAY_LEN(lengths) - 1 - i : i];

		browser->length = (wider ? length > now : length < now) ? length : browser->length;
	}
}

struct error *browser_go_to(struct browser *browser, const char *when)
{
	struct query query = *browser->query;
	scoped(profile_release) struct profile profile = { 0 };
	struct db_range *range = &query.selection.range;

	TRY(range_resolve(query.selection.directory, when, NULL, clock_wall(), range));
	query.needs = (struct needs){ .totals_only = true };
	if (range->after_slice)
		TRY(query_run(&query, browser->symbolizer, &profile));
	browser->length = MAX(browser->length, MINUTE);
	browser->until = (!range->after_slice	    ? range->since
			  : profile.coverage.slices ? profile.coverage.start
						    : browser->held.until) +
			 browser->length;
	browser->is_live = false;
	return NULL;
}

struct error *browser_go_to_incident(struct browser *browser)
{
	const struct occurrence *time = NULL;

	TRY(tour_next(&browser->tour, browser->query, browser->symbolizer, browser->until, &time));
	browser->until = time->until;
	browser->length = time->until - time->since;
	browser->is_live = false;
	return NULL;
}

void browser_regroup(struct browser *browser)
{
	while (browser_leave(browser))
		continue;
	forget(browser);
	browser->levels[AT_GROUPS] = (struct level){ 0 };
	browser->grouping = (browser->grouping + 1) % ARRAY_LEN(groupings);
}

bool browser_enter(struct browser *browser)
{
	size_t cursor = browser->levels[browser->depth].cursor;

	if (cursor >= browser->leads.len || !browser->leads.at[cursor].group)
		return false;
	struct lead *lead = &browser->leads.at[cursor];

	browser->levels[++browser->depth] =
		(struct level){ .chosen = { TAKE(lead->group), TAKE(lead->symbol) } };
	forget(browser);
	return true;
}

bool browser_leave(struct browser *browser)
{
	if (browser->depth == AT_GROUPS)
		return false;
	lead_release(&browser->levels[browser->depth--].chosen);
	forget(browser);
	return true;
}

void browser_put_trail(const struct browser *browser, struct buf *out)
{
	buf_printf(out, "by %s", groupings[browser->grouping].key);
	if (browser->depth >= AT_SYMBOLS)
		buf_printf(out, " > %s", path_base(browser->levels[AT_SYMBOLS].chosen.group));
	if (browser->depth == AT_CODE)
		buf_printf(out, " > %s", browser->levels[AT_CODE].chosen.symbol);
}

void browser_release(struct browser *browser)
{
	while (browser_leave(browser))
		continue;
	forget(browser);
	tour_release(&browser->tour);
}
