/* Reports for programs: JSON and CSV, with the same fields. */
#include "libbase/clock.h"
#include "libbase/text/escape.h"
#include "pp/format/header.h"
#include "pp/format/remarks.h"
#include "pp/report/report.h"

enum field_type {
	FIELD_NULL,
	FIELD_NUMBER,
	FIELD_TEXT,
	FIELD_LIST
};

#define OWN_MEASURES 6

/* The measures of a row's total follow its own measures, in the same order. */
static const char *const measures[] = { "samples",	     "weight",
					"percent",	     "percent_of_total",
					"cpu_seconds",	     "cores",
					"total_samples",     "total_weight",
					"total_percent",     "total_percent_of_total",
					"total_cpu_seconds", "total_cores",
					"inlined",	     "depth" };

static size_t measure_count(const struct report *report)
{
	return report_has_stacks(report->settings) ? ARRAY_LEN(measures) : OWN_MEASURES;
}

/* A row's fields are the event, the measures, the other keys and, with several events, these
 * two. */
static const char *const ratio_fields[] = { "ratio", "ratio_to" };

static size_t field_count(const struct report *report, const struct key_list *keys)
{
	return keys->len + measure_count(report) +
	       (report->side_by_side ? ARRAY_LEN(ratio_fields) : 0);
}

static bool is_measure(const struct report *report, size_t field)
{
	return field >= 1 && field <= measure_count(report);
}

static size_t key_of(const struct report *report, size_t field)
{
	return field ? field - measure_count(report) : 0;
}

static const char *field_name(const struct report *report, const struct key_list *keys,
			      size_t field)
{
	if (!is_measure(report, field) && key_of(report, field) >= keys->len)
		return ratio_fields[key_of(report, field) - keys->len];
	return is_measure(report, field) ? measures[field - 1]
					 : keys->at[key_of(report, field)]->name;
}

static enum field_type spell_measure(struct group row, size_t measure, struct buf *out)
{
	if (measure >= (size_t)2 * OWN_MEASURES) {
		if (streq(measures[measure], "depth"))
			buf_printf(out, "%u", row.depth);
		else
			buf_puts(out, row.inlined ? "true" : "false");
		return FIELD_NUMBER;
	}
	if (measure >= OWN_MEASURES)
		row.count = row.total;
	measure %= OWN_MEASURES;
	const double reals[] = { count_percent(row.count, row.event->selected),
				 count_percent(row.count, row.event->all), group_cpu_seconds(&row),
				 group_cores(&row) };

	if (measure < 2)
		buf_printf(out, "%" PRIu64, measure ? row.count.weight : row.count.samples);
	else if (reals[measure - 2] < 0)
		return FIELD_NULL;
	else
		put_real(out, reals[measure - 2]);
	return FIELD_NUMBER;
}

static enum field_type spell_ratio(const struct report *report, const struct key_list *keys,
				   const struct group *row, bool is_name, struct buf *out)
{
	const struct profile *profile = report->profile;
	size_t event = (size_t)(row->event - profile->events.at);
	struct side_by_side *side_by_side = keys == &report->detail_keys && report->details.len
						    ? report->details_side_by_side
						    : report->side_by_side;
	struct ratio ratio;

	if (!profile_ratio(profile, event, &ratio))
		return FIELD_NULL;
	if (is_name) {
		buf_puts(out, profile_text(profile, profile->events.at[ratio.base].name));
		return FIELD_TEXT;
	}
	double value = spread_ratio(side_by_side_of(side_by_side, row), event, &ratio);

	if (value >= 0)
		put_real(out, value);
	return value >= 0 ? FIELD_NUMBER : FIELD_NULL;
}

static enum field_type spell(const struct report *report, const struct key_list *keys,
			     const struct group *row, size_t field, struct buf *out)
{
	out->len = 0;
	if (is_measure(report, field))
		return spell_measure(*row, field - 1, out);
	if (key_of(report, field) >= keys->len)
		return spell_ratio(report, keys, row, key_of(report, field) > keys->len, out);
	uint64_t value = row->values[key_of(report, field)];
	enum key_type type = keys->at[key_of(report, field)]->type;

	if (!value && type != KEY_LIST)
		return FIELD_NULL;
	switch (type) {
	case KEY_NUMBER:
		buf_printf(out, "%" PRIu64, value - 1);
		return FIELD_NUMBER;
	case KEY_TIME:
		if ((value - 1) % SECOND)
			put_real(out, (double)(value - 1) / SECOND);
		else
			buf_printf(out, "%" PRIu64, (value - 1) / SECOND);
		return FIELD_NUMBER;
	case KEY_ADDRESS:
		buf_printf(out, "0x%" PRIx64, value - 1);
		return FIELD_TEXT;
	default:
		buf_puts(out, profile_text(report->profile, (uint32_t)value));
		return type == KEY_LIST ? FIELD_LIST : FIELD_TEXT;
	}
}

static void open_json_row(const struct report *report, const struct key_list *keys,
			  const struct group *row, struct json *json)
{
	scoped(buf_release) struct buf value = { 0 };

	json_open(json, NULL, '{');
	for (size_t field = 0; field < field_count(report, keys); field++) {
		enum field_type type = spell(report, keys, row, field, &value);

		if (type == FIELD_NUMBER)
			json_raw(json, field_name(report, keys, field), buf_text(&value));
		else if (type == FIELD_LIST)
			json_list(json, field_name(report, keys, field), buf_text(&value));
		else
			json_text(json, field_name(report, keys, field),
				  type == FIELD_TEXT ? buf_text(&value) : NULL);
	}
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

	json_open(&json, NULL, '{');
	header_json(report->profile, &json);
	json_open(&json, "rows", '[');
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		open_json_row(report, report->rows.keys, row, &json);
		if (details) {
			json_open(&json, "details", '[');
			for (size_t i = 0; i < count; i++) {
				open_json_row(report, &report->detail_keys, &details[i], &json);
				json_close(&json, '}');
			}
			json_close(&json, ']');
		}
		end_json_row(report, row, &json);
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

static void put_csv_row(const struct report *report, const struct group *row, struct buf *out)
{
	scoped(buf_release) struct buf value = { 0 };
	const struct key_list *keys = &report->detail_keys;

	for (size_t field = 0; field < field_count(report, keys); field++) {
		enum field_type type = spell(report, keys, row, field, &value);

		for (size_t i = 0; type == FIELD_LIST && i < value.len; i++)
			value.data[i] = value.data[i] == *LIST_MARK ? ';' : value.data[i];
		if (value.len)
			escape_csv(out, buf_text(&value));
		buf_byte(out, field + 1 < field_count(report, keys) ? ',' : '\n');
	}
}

/* A row that has details is replaced by them, so that a column still sums to the total. */
void report_csv(const struct report *report, struct buf *out)
{
	const struct key_list *keys = &report->detail_keys;

	for (size_t field = 0; field < field_count(report, keys); field++)
		buf_printf(out, "%s%c", field_name(report, keys, field),
			   field + 1 < field_count(report, keys) ? ',' : '\n');
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		if (!details)
			put_csv_row(report, row, out);
		for (size_t i = 0; details && i < count; i++)
			put_csv_row(report, &details[i], out);
	}
}
