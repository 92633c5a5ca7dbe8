/* Reports for people. */
#include "libbase/text/text.h"
#include "libbase/clock.h"
#include "libdb/usage/events.h"
#include "pp/format/header.h"
#include "pp/format/remarks.h"
#include "pp/format/spread.h"
#include "pp/profile/cgroups.h"
#include "pp/report/report.h"
#include "pp/time/format.h"

struct layout {
	const struct report *report;
	const struct key_list *keys;
	bool shows_event, shows_cores, shows_memory;
	struct strpool bases; /* the base names of the paths that appear */
	VEC(uint32_t) owners; /* for each base name, the one path that has it, or AMBIGUOUS */
	struct table table;
	struct buf cell;
	VEC(const char *) margin; /* what each level of a tree puts before its deeper rows */
};

#define LONGEST_NAME 80
#define AMBIGUOUS UINT32_MAX

static void layout_release(struct layout *layout)
{
	strpool_release(&layout->bases);
	vec_release(&layout->owners);
	table_release(&layout->table);
	buf_release(&layout->cell);
	vec_release(&layout->margin);
}

static uint32_t *owner_of_base(struct layout *layout, uint32_t path)
{
	uint32_t base =
		strpool_add(&layout->bases, path_base(profile_text(layout->report->profile, path)));

	while (layout->owners.len <= base)
		vec_add(&layout->owners, path);
	return &layout->owners.at[base];
}

static void find_ambiguous_paths(struct layout *layout, const struct groups *rows)
{
	vec_each(row, rows) {
		for (size_t i = 0; i < rows->keys->len; i++) {
			uint32_t path = (uint32_t)row->values[i];

			if (rows->keys->at[i]->type == KEY_PATH && path &&
			    *owner_of_base(layout, path) != path)
				*owner_of_base(layout, path) = AMBIGUOUS;
		}
	}
}

/* Leaves out what stands in brackets, so that a long C++ name does not push later columns away. */
static void put_brief(struct buf *out, const char *name)
{
	int depth = 0;

	if (strlen(name) <= LONGEST_NAME || strstr(name, "operator<") ||
	    strstr(name, "operator>") || strstr(name, "->")) {
		buf_puts(out, name);
		return;
	}
	for (const char *at = name; *at; at++) {
		depth -= depth && strchr(">)", *at);
		if (!depth)
			buf_byte(out, (uint8_t)*at);
		if (strchr("<(", *at) && !depth++ && at[1] != ')')
			buf_puts(out, "...");
	}
}

/* A line number shares its file's column, and a remark shares the column of the key it
 * qualifies. */
static bool has_column(const struct layout *layout, size_t key)
{
	const struct key *entry = layout->keys->at[key];

	return key ? !streq(entry->name, "line") && !key_is_remark(entry) : layout->shows_event;
}

static bool is_last_column(const struct layout *layout, const struct key *key)
{
	size_t last = layout->keys->len - 1;

	while (last && !has_column(layout, last))
		last--;
	return layout->keys->at[last] == key;
}

static void spell_value(struct layout *layout, const struct key *key, uint64_t value)
{
	const struct report *report = layout->report;
	struct buf *cell = &layout->cell;

	if (!value) {
		buf_puts(cell, key->unknown);
	} else if (key->type == KEY_NUMBER || key->type == KEY_ADDRESS) {
		buf_printf(cell, key->type == KEY_NUMBER ? "%" PRIu64 : "0x%" PRIx64, value - 1);
	} else if (key->type == KEY_TIME) {
		put_time(cell, (int64_t)value - 1);
	} else if (key->mask == BY_CGROUP && !report->settings->full_paths) {
		scoped(free_pointer) char *readable =
			cgroup_readable(profile_text(report->profile, (uint32_t)value));

		buf_puts(cell, readable);
	} else if (streq(key->name, "symbol") && !is_last_column(layout, key) &&
		   !report->settings->full_paths) {
		put_brief(cell, profile_text(report->profile, (uint32_t)value));
	} else {
		const char *text = profile_text(report->profile, (uint32_t)value);
		bool shorten = key->type == KEY_PATH && !report->settings->full_paths &&
			       *owner_of_base(layout, (uint32_t)value) == value;

		buf_puts(cell, shorten ? path_base(text) : text);
	}
}

/* Returns the row's value for the named key, or 0 if the key is not among those before `end`. */
static uint32_t remark(const struct layout *layout, const struct group *row, size_t end,
		       const char *name)
{
	int key = keys_find(layout->keys, name);

	return key >= 0 && key < (int)end ? (uint32_t)row->values[key] : 0;
}

static void put_sites(struct layout *layout, uint32_t list)
{
	scoped(texts_release) struct texts sites = { 0 };

	list_split(profile_text(layout->report->profile, list), &sites);
	vec_each(site, &sites)
		buf_printf(&layout->cell, "%s at %s", site == sites.at ? " (inlined" : ",",
			   layout->report->settings->full_paths ? *site : path_base(*site));
	buf_puts(&layout->cell, sites.len ? ")" : "");
}

static bool all_measure_time(const struct profile *profile)
{
	vec_each(event, &profile->events) {
		if (!event_is_time(profile, event) && !(event->flags & DB_EVENT_CYCLES) &&
		    !event->cpu_ns)
			return false;
	}
	return true;
}

static void add_measure_columns(struct layout *layout)
{
	if (layout->report->is_folded) {
		spread_columns(&layout->table, layout->report->profile, "", true);
		return;
	}
	if (layout->report->settings->view != VIEW_FLAT) {
		table_column(&layout->table, "total", ALIGN_RIGHT);
		table_column(&layout->table, "%", ALIGN_RIGHT);
	}
	table_column(&layout->table,
		     layout->report->settings->view != VIEW_FLAT ? "self" : "samples", ALIGN_RIGHT);
	table_column(&layout->table, "%", ALIGN_RIGHT);
	table_column(&layout->table,
		     layout->shows_cores    ? "cores"
		     : layout->shows_memory ? "memory"
					    : "weight",
		     ALIGN_RIGHT);
}

static void add_columns(struct layout *layout)
{
	bool has_line = keys_find(layout->keys, "line") >= 0;

	add_measure_columns(layout);
	for (size_t i = 0; i < layout->keys->len; i++) {
		const struct key *key = layout->keys->at[i];

		if (has_column(layout, i))
			table_column(&layout->table,
				     has_line && streq(key->name, "file") ? "file:line" : key->name,
				     key->type == KEY_NUMBER || key->type == KEY_ADDRESS
					     ? ALIGN_RIGHT
					     : ALIGN_LEFT);
	}
}

static void add_count(struct layout *layout, const struct group *row, struct count count,
		      enum style style)
{
	count_cells(&layout->table, count, count_percent(count, row->event->selected), style);
}

static struct shown show_mean_memory(const struct group *row)
{
	return show_bytes((uint64_t)(1024 * (double)row->count.weight * SECOND /
				     (double)MAX(row->covered, 1)));
}

static void add_measures(struct layout *layout, const struct group *row, enum style style)
{
	struct group whole = *row;

	if (row->spread) {
		spread_cells(&layout->table, layout->report->profile, row->spread, row, style);
		return;
	}
	if (layout->report->settings->view != VIEW_FLAT)
		add_count(layout, row, whole.count = row->total, style);
	add_count(layout, row, row->count, style);
	table_cell(&layout->table, style,
		   layout->shows_memory	  ? show_mean_memory(&whole).text
		   : !layout->shows_cores ? show_weight(row->event, whole.count.weight, true).text
		   : group_cores(&whole) < 0 ? "-"
					     : show_percent(group_cores(&whole)).text);
}

/* A row without siblings is not indented further, so that deep trees stay narrow. */
static void put_branch(struct layout *layout, const struct group *row)
{
	bool forks = row->depth == 1 || row->siblings_before || row->siblings_after;

	layout->margin.len = row->depth;
	vec_each(piece, &layout->margin)
		buf_puts(&layout->cell, *piece);
	buf_puts(&layout->cell, !forks ? "" : row->siblings_after ? "|- " : "`- ");
	vec_add(&layout->margin, !forks ? "" : row->siblings_after ? "|  " : "   ");
}

static bool is_about_code(const struct key *key)
{
	return key->mask & BY_CODE;
}

/* Returns the key in whose column the tree is drawn. */
static size_t trunk_of(const struct layout *layout)
{
	size_t last = layout->keys->len - 1;

	while (last && !(has_column(layout, last) && is_about_code(layout->keys->at[last])))
		last--;
	return keys_find(layout->keys, "symbol") >= 0 ? (size_t)keys_find(layout->keys, "symbol")
						      : last;
}

/* Fills the cells of the keys from `first` up to `end`, and leaves the others empty. */
static void add_row(struct layout *layout, const struct group *row, size_t first, size_t end,
		    enum style style)
{
	int line = keys_find(layout->keys, "line");
	size_t trunk = trunk_of(layout);

	add_measures(layout, row, style);
	for (size_t i = 0; i < layout->keys->len; i++) {
		const struct key *key = layout->keys->at[i];
		bool is_filled = i >= first && i < end && (!row->depth || is_about_code(key));

		layout->cell.len = 0;
		if (i == trunk)
			put_branch(layout, row);
		if (is_filled)
			spell_value(layout, key, row->values[i]);
		if (is_filled && streq(key->name, "symbol"))
			put_symbol_remarks(
				&layout->cell, layout->report->profile, (uint32_t)row->values[i],
				(struct remarks){ remark(layout, row, end, "defined_in"),
						  remark(layout, row, end, "aliases"),
						  remark(layout, row, end, "inlined_into") },
				layout->report->settings->full_paths);
		if (i == trunk && row->inlined)
			buf_puts(&layout->cell, " (inlined)");
		if (streq(key->name, "file") && line >= (int)first && line < (int)end &&
		    row->values[line]) {
			buf_printf(&layout->cell, ":%" PRIu64, row->values[line] - 1);
			put_sites(layout, remark(layout, row, end, "inlined_at"));
		}
		if (has_column(layout, i))
			table_cell(&layout->table, style, buf_text(&layout->cell));
	}
}

void report_text(const struct report *report, struct page *page)
{
	size_t row_keys = report->rows.keys->len;
	scoped(layout_release) struct layout layout = {
		.report = report,
		.keys = &report->detail_keys,
		.shows_event =
			!report->is_folded && (report->profile->events.len > 1 || row_keys == 1),
		.shows_cores = all_measure_time(report->profile),
		.shows_memory =
			report->profile->events.len == 1 &&
			streq(profile_text(report->profile, report->profile->events.at->name),
			      db_usage_events[DB_USAGE_MEMORY]),
	};

	header_text(report->profile, page);
	find_ambiguous_paths(&layout, &report->rows);
	find_ambiguous_paths(&layout, &report->details);
	add_columns(&layout);
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		bool heads = details || (!row->depth && report->settings->view > VIEW_TOTALS);

		if (heads && row != report->rows.at)
			table_line(&layout.table, STYLE_PLAIN, "");
		add_row(&layout, row, 0, row_keys, heads ? STYLE_HEADING : STYLE_PLAIN);
		for (size_t i = 0; details && i < count; i++)
			add_row(&layout, &details[i], row_keys, layout.keys->len, STYLE_PLAIN);
	}
	if (report->rows.len) {
		buf_byte(&page->text, '\n');
		table_render(&layout.table, page);
	}
	if (report->hidden_rows)
		page_line(page, STYLE_PLAIN, "(%s more row%s)",
			  show_count(report->hidden_rows).text, plural(report->hidden_rows));
}
