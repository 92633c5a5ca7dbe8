/* Reports for programs: JSON and CSV, with the same fields. */
#include "libbase/clock.h"
#include "libbase/text/escape.h"
#include "pp/format/header.h"
#include "pp/format/remarks.h"
#include "pp/report/report.h"

enum field_type {
	FIELD_LITERAL, /* a number, true or false */
	FIELD_TEXT,
	FIELD_LIST
};

struct writer {
	const struct report *report;
	struct json *json; /* NULL for CSV */
	struct buf *csv;
	bool is_title_row; /* CSV gets the fields' names, not their values */
};

/* An empty value is unknown, unless it is a list. */
static void put_field(struct writer *w, const char *name, enum field_type type, const char *value)
{
	if (!w->json) {
		scoped(free_pointer) char *cell = estrdup(w->is_title_row ? name : value);

		for (char *at = cell; type == FIELD_LIST && (at = strchr(at, *LIST_MARK));)
			*at = ';';
		escape_csv(w->csv, cell);
		buf_byte(w->csv, ',');
	} else if (type == FIELD_LIST) {
		json_list(w->json, name, value);
	} else if (type == FIELD_LITERAL && *value) {
		json_raw(w->json, name, value);
	} else {
		json_known(w->json, name, value);
	}
}

static void put_whole(struct writer *w, const char *name, uint64_t value)
{
	if (w->json)
		json_count(w->json, name, value);
	else
		put_field(w, name, FIELD_LITERAL, show_format("%" PRIu64, value).text);
}

/* A negative value is unknown. */
static void put_decimal(struct writer *w, const char *name, double value)
{
	if (w->json && value >= 0) {
		json_real(w->json, name, value);
		return;
	}
	scoped(buf_release) struct buf text = { 0 };

	if (value >= 0)
		put_real(&text, value);
	put_field(w, name, FIELD_LITERAL, buf_text(&text));
}

static void put_key(struct writer *w, const struct key *key, uint64_t value)
{
	const struct profile *profile = w->report->profile;

	if (key->type == KEY_LIST)
		put_field(w, key->name, FIELD_LIST, profile_text(profile, (uint32_t)value));
	else if (!value || key->type == KEY_TEXT || key->type == KEY_PATH)
		put_field(w, key->name, FIELD_TEXT, profile_text(profile, (uint32_t)value));
	else if (key->type == KEY_ADDRESS)
		put_field(w, key->name, FIELD_TEXT, show_hex(value - 1).text);
	else if (key->type == KEY_NUMBER)
		put_whole(w, key->name, value - 1);
	else if ((value - 1) % SECOND)
		put_decimal(w, key->name, (double)(value - 1) / SECOND);
	else
		put_whole(w, key->name, (value - 1) / SECOND);
}

/* Writes the row's own measures or, with `of_total`, those that include its callees. */
static void put_measures(struct writer *w, struct group row, bool of_total)
{
	row.count = of_total ? row.total : row.count;
	put_whole(w, of_total ? "total_samples" : "samples", row.count.samples);
	if (row.event->dropped_from_weights)
		put_field(w, of_total ? "total_weight" : "weight", FIELD_LITERAL,
			  show_weight(row.event, row.count.weight, false).text);
	else
		put_whole(w, of_total ? "total_weight" : "weight", row.count.weight);
	put_decimal(w, of_total ? "total_percent" : "percent",
		    count_percent(row.count, row.event->selected));
	put_decimal(w, of_total ? "total_percent_of_total" : "percent_of_total",
		    count_percent(row.count, row.event->all));
	put_decimal(w, of_total ? "total_cpu_seconds" : "cpu_seconds", group_cpu_seconds(&row));
	put_decimal(w, of_total ? "total_cores" : "cores", group_cores(&row));
}

static void put_ratio(struct writer *w, const struct key_list *keys, const struct group *row)
{
	const struct report *report = w->report;
	const struct profile *profile = report->profile;
	size_t event = w->is_title_row ? 0 : (size_t)(row->event - profile->events.at);
	bool is_detail = keys == &report->detail_keys && report->details.len;
	struct side_by_side *side_by_side =
		is_detail ? report->details_side_by_side : report->side_by_side;
	struct ratio ratio;
	bool has_ratio = !w->is_title_row && profile_ratio(profile, event, &ratio);

	put_decimal(w, "ratio",
		    has_ratio ? spread_ratio(side_by_side_of(side_by_side, row), event, &ratio)
			      : -1);
	put_field(w, "ratio_to", FIELD_TEXT,
		  has_ratio ? profile_text(profile, profile->events.at[ratio.base].name) : "");
}

static void put_fields(struct writer *w, const struct key_list *keys, const struct group *row)
{
	put_key(w, keys->at[0], row->values[0]); /* the event */
	put_measures(w, *row, false);
	if (report_has_stacks(w->report->settings)) {
		put_measures(w, *row, true);
		put_field(w, "inlined", FIELD_LITERAL, row->inlined ? "true" : "false");
		put_whole(w, "depth", row->depth);
	}
	for (size_t i = 1; i < keys->len; i++)
		put_key(w, keys->at[i], row->values[i]);
	if (w->report->side_by_side)
		put_ratio(w, keys, row);
}

/* In a tree, opens the list of the row's branches. If the next row is not one of them, closes the
 * row and each ancestor that ends with it. */
static void end_json_row(const struct report *report, const struct group *row, struct json *json)
{
	enum call_view view = report->settings->view;
	uint32_t next = row + 1 < report->rows.at + report->rows.len ? row[1].depth : 0;

	if (view <= VIEW_TOTALS) {
		json_close(json, '}');
		return;
	}
	json_open(json, view == VIEW_CALLERS ? "callers" : "callees", '[');
	for (uint32_t open = row->depth + 1; open > next; open--) {
		json_close(json, ']');
		json_close(json, '}');
	}
}

void report_json(const struct report *report, struct buf *out)
{
	struct json json = { .out = out };
	struct writer w = { .report = report, .json = &json };

	json_open(&json, NULL, '{');
	header_json(report->profile, &json);
	json_open(&json, "rows", '[');
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		json_open(&json, NULL, '{');
		put_fields(&w, report->rows.keys, row);
		if (details) {
			json_open(&json, "details", '[');
			for (size_t i = 0; i < count; i++) {
				json_open(&json, NULL, '{');
				put_fields(&w, &report->detail_keys, &details[i]);
				json_close(&json, '}');
			}
			json_close(&json, ']');
		}
		end_json_row(report, row, &json);
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

static void put_csv_row(struct writer *w, const struct group *row)
{
	put_fields(w, &w->report->detail_keys, row);
	w->csv->data[w->csv->len - 1] = '\n'; /* in place of the last comma */
}

/* A row that has details is replaced by them, so that a column still sums to the total. */
void report_csv(const struct report *report, struct buf *out)
{
	static const struct event_total no_event;
	static const uint64_t no_values[MAX_KEYS];
	struct writer w = { .report = report, .csv = out, .is_title_row = true };

	put_csv_row(&w, &(struct group){ .event = &no_event, .values = no_values });
	w.is_title_row = false;
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		if (!details)
			put_csv_row(&w, row);
		for (size_t i = 0; details && i < count; i++)
			put_csv_row(&w, &details[i]);
	}
}
