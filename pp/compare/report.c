#include "pp/compare/report.h"

#include <stdio.h>

#include "libbase/text/text.h"
#include "pp/format/header.h"
#include "pp/format/table.h"

#define MAX_INDENT 40

static const char *const side_names[SIDES] = { "base", "new" };
static const char *const unit_fields[] = { "cpu_seconds", "cores", "events", "events_per_second" };
static const char *const unit_words[] = { "CPU seconds", "cores", "events", "events a second" };

static const char *unit_word(const struct difference *total)
{
	if (!streq(total->event, db_usage_events[DB_USAGE_MEMORY]))
		return unit_words[total->unit];
	return total->unit == IN_EVENTS ? "KiB times seconds" : "KiB";
}

struct listing_state {
	uint64_t listed; /* without callers */
	bool is_in_listed_tree;
};

/* Whether the row is shown under this total. Call it for the rows in their order. */
static bool is_listed(const struct diff_settings *settings, const struct difference *row,
		      const struct difference *total, struct listing_state *state)
{
	bool is_shown =
		row->event == total->event && (row->is_significant || settings->shows_noise);

	if (row->depth)
		return is_shown && state->is_in_listed_tree;
	state->is_in_listed_tree =
		is_shown && (!settings->limit || state->listed < settings->limit);
	state->listed += state->is_in_listed_tree;
	return state->is_in_listed_tree;
}

static struct shown show_cost(const struct difference *row, double cost)
{
	return show_format("%.*f", row->unit <= IN_CORES ? 3 : 0, cost);
}

static struct shown show_change(struct change change, int decimals)
{
	return show_format("%+.*f +-%.*f", decimals, change.value, decimals,
			   change.high - change.value);
}

static void add_row(struct table *table, const struct key_list *keys, const struct difference *row)
{
	enum style style = !row->is_significant	 ? STYLE_ASIDE
			   : row->growth.low > 0 ? STYLE_HOT
						 : STYLE_PLAIN;

	for (enum side side = 0; side < SIDES; side++)
		table_cell(table, STYLE_PLAIN, show_cost(row, row->cost[side]).text);
	table_cell(table, style, show_change(row->growth, row->unit <= IN_CORES ? 3 : 0).text);
	for (enum side side = 0; side < SIDES; side++)
		table_cell(table, STYLE_PLAIN, show_percent(row->percent[side]).text);
	table_cell(table, style, show_change(row->share, 2).text);
	for (size_t i = 1; i < keys->len; i++) {
		const char *text = row->values[i] ? row->values[i] : keys->at[i]->unknown;
		scoped(buf_release) struct buf cell = { 0 };

		if (row->depth && i + 1 == keys->len)
			buf_printf(&cell, "%*s<- ", (int)MIN(row->depth - 1, MAX_INDENT), "");
		if (row->source && streq(keys->at[i]->name, "file"))
			buf_puts(&cell, row->source);
		else if (text)
			buf_puts(&cell, keys->at[i]->type == KEY_PATH ? path_base(text) : text);
		if (row->source && streq(keys->at[i]->name, "symbol"))
			buf_printf(&cell, " (%s)", row->source);
		table_cell(table, STYLE_PLAIN, buf_text(&cell));
	}
}

static void put_event(const struct comparison *comparison, const struct diff_settings *settings,
		      const struct difference *total, struct page *page)
{
	static const char *const titles[] = {
		"base", "new", "change", "base %", "new %", "points"
	};
	scoped(table_release) struct table table = { 0 };
	struct listing_state state = { 0 };
	uint64_t noisy = 0;
	uint64_t all = 0;

	page_put(page, STYLE_PLAIN, "\n");
	page_line(page, STYLE_HEADING, "%s, in %s%s: %s to %s, a change of %s%s", total->event,
		  unit_word(total), total->is_per_host ? " per host" : "",
		  show_cost(total, total->cost[SIDE_BASE]).text,
		  show_cost(total, total->cost[SIDE_NEW]).text,
		  show_change(total->growth, total->unit <= IN_CORES ? 3 : 0).text,
		  total->is_significant ? "" : ", which is within the noise");
	for (size_t i = 0; i < ARRAY_LEN(titles); i++)
		table_column(&table, titles[i], ALIGN_RIGHT);
	for (size_t i = 1; i < settings->keys.len; i++)
		table_column(&table, settings->keys.at[i]->name, ALIGN_LEFT);
	vec_each(row, &comparison->rows) {
		bool counts = row->event == total->event && !row->depth;

		all += counts;
		noisy += counts && !row->is_significant && !settings->shows_noise;
		if (is_listed(settings, row, total, &state))
			add_row(&table, &settings->keys, row);
	}
	uint64_t listed = state.listed;

	if (listed)
		table_render(&table, page);
	if (all > listed + noisy)
		page_line(page, STYLE_ASIDE, "(%s more)", show_count(all - listed - noisy).text);
	if (noisy)
		page_line(page, STYLE_ASIDE, "%s%s row%s within the noise; --all shows %s",
			  listed ? "" : "No change: ", show_count(noisy).text, plural(noisy),
			  noisy == 1 ? "it" : "them");
}

static void put_change(struct json *json, const char *name, struct change change)
{
	json_open(json, name, '{');
	json_real(json, "value", change.value);
	json_real(json, "low", change.low);
	json_real(json, "high", change.high);
	json_close(json, '}');
}

/* The field "unit" is taken: it has the unit of the cost. */
static const char *field_of(const struct key *key)
{
	return streq(key->name, "unit") ? "cgroup_unit" : key->name;
}

/* Leaves the row's object open. `keys` is NULL for a total. */
static void open_row(struct json *json, const struct key_list *keys, const struct difference *row)
{
	json_open(json, NULL, '{');
	json_text(json, "event", row->event);
	for (size_t i = 1; keys && i < keys->len; i++) {
		if (row->values[i] && keys->at[i]->type == KEY_NUMBER)
			json_raw(json, field_of(keys->at[i]), row->values[i]);
		else
			json_text(json, field_of(keys->at[i]), row->values[i]);
	}
	if (row->source)
		json_text(json, "defined_in", row->source);
	json_text(json, "unit", unit_fields[row->unit]);
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], '{');
		json_count(json, "samples", row->counts[side].samples);
		json_real(json, "percent", row->percent[side]);
		json_real(json, "cost", row->cost[side]);
		json_close(json, '}');
	}
	put_change(json, "cost_change", row->growth);
	put_change(json, "share_change", row->share);
	json_flag(json, "significant", row->is_significant);
}

static void put_rows(struct json *json, const struct comparison *comparison,
		     const struct diff_settings *settings, const struct difference *total)
{
	struct listing_state state = { 0 };
	uint32_t open = 0; /* rows whose lists of callers are open */

	for (size_t i = 0; i <= comparison->rows.len; i++) {
		const struct difference *row =
			i < comparison->rows.len ? &comparison->rows.at[i] : NULL;

		if (row && !is_listed(settings, row, total, &state))
			continue;
		for (; open > (row ? row->depth : 0); open--) {
			json_close(json, ']');
			json_close(json, '}');
		}
		if (!row)
			break;
		open_row(json, &settings->keys, row);
		if (settings->is_tree) {
			json_count(json, "depth", open++);
			json_open(json, "callers", '[');
		} else {
			json_close(json, '}');
		}
	}
}

static void put_json(const struct profile *profiles[SIDES], const struct comparison *comparison,
		     const struct diff_settings *settings, struct buf *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	for (enum side side = 0; side < SIDES; side++) {
		json_open(&json, side_names[side], '{');
		header_json(profiles[side], &json);
		json_close(&json, '}');
	}
	json_open(&json, "totals", '[');
	vec_each(total, &comparison->totals) {
		open_row(&json, NULL, total);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_open(&json, "rows", '[');
	vec_each(total, &comparison->totals)
		put_rows(&json, comparison, settings, total);
	json_close(&json, ']');
	json_close(&json, '}');
}

void diff_write(const struct profile *profiles[SIDES], const struct comparison *comparison,
		const struct diff_settings *settings, struct page *page)
{
	if (settings->is_json) {
		put_json(profiles, comparison, settings, &page->text);
		return;
	}
	for (enum side side = 0; side < SIDES; side++) {
		page_put(page, STYLE_HEADING, side == SIDE_BASE ? "Base: " : "New: ");
		header_line(profiles[side], page);
	}
	vec_each(total, &comparison->totals)
		put_event(comparison, settings, total, page);
}
