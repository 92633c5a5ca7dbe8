/* Reports for programs: JSON and CSV, with the same fields. */
#include "libbase/clock.h"
#include "libbase/escape.h"
#include "pp/header.h"
#include "pp/remarks.h"
#include "pp/report.h"

enum field_type {
	FIELD_NULL,
	FIELD_NUMBER,
	FIELD_TEXT,
	FIELD_LIST
};

static const char *const measures[] = { "samples",	    "weight",	   "percent",
					"percent_of_total", "cpu_seconds", "cores" };

/* The event, then the measures, then the other keys. */
static size_t field_count(const struct key_list *keys)
{
	return keys->len + ARRAY_LEN(measures);
}

static bool is_measure(size_t field)
{
	return field >= 1 && field <= ARRAY_LEN(measures);
}

static size_t key_of(size_t field)
{
	return field ? field - ARRAY_LEN(measures) : 0;
}

static const char *field_name(const struct key_list *keys, size_t field)
{
	return is_measure(field) ? measures[field - 1] : keys->at[key_of(field)]->name;
}

static enum field_type spell_measure(const struct group *row, size_t measure, struct buf *out)
{
	const double reals[] = { count_percent(row->count, row->event->selected),
				 count_percent(row->count, row->event->all), group_cpu_seconds(row),
				 group_cores(row) };

	if (measure < 2)
		buf_printf(out, "%" PRIu64, measure ? row->count.weight : row->count.samples);
	else if (reals[measure - 2] < 0)
		return FIELD_NULL;
	else
		put_real(out, reals[measure - 2]);
	return FIELD_NUMBER;
}

static enum field_type spell(const struct profile *profile, const struct key_list *keys,
			     const struct group *row, size_t field, struct buf *out)
{
	out->len = 0;
	if (is_measure(field))
		return spell_measure(row, field - 1, out);
	uint64_t value = row->values[key_of(field)];
	enum key_type type = keys->at[key_of(field)]->type;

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
		buf_puts(out, profile_text(profile, (uint32_t)value));
		return type == KEY_LIST ? FIELD_LIST : FIELD_TEXT;
	}
}

static void open_json_row(const struct report *report, const struct key_list *keys,
			  const struct group *row, struct json *json)
{
	scoped(buf_release) struct buf value = { 0 };

	json_open(json, NULL, '{');
	for (size_t field = 0; field < field_count(keys); field++) {
		enum field_type type = spell(report->profile, keys, row, field, &value);

		if (type == FIELD_NUMBER)
			json_raw(json, field_name(keys, field), buf_text(&value));
		else if (type == FIELD_LIST)
			json_list(json, field_name(keys, field), buf_text(&value));
		else
			json_text(json, field_name(keys, field),
				  type == FIELD_TEXT ? buf_text(&value) : NULL);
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
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

static void put_csv_row(const struct report *report, const struct group *row, struct buf *out)
{
	scoped(buf_release) struct buf value = { 0 };
	const struct key_list *keys = &report->detail_keys;

	for (size_t field = 0; field < field_count(keys); field++) {
		enum field_type type = spell(report->profile, keys, row, field, &value);

		for (size_t i = 0; type == FIELD_LIST && i < value.len; i++)
			value.data[i] = value.data[i] == *LIST_MARK ? ';' : value.data[i];
		if (value.len)
			escape_csv(out, buf_text(&value));
		buf_byte(out, field + 1 < field_count(keys) ? ',' : '\n');
	}
}

/* With details, only they appear, so that a column's sum is still the total. */
void report_csv(const struct report *report, struct buf *out)
{
	const struct key_list *keys = &report->detail_keys;

	for (size_t field = 0; field < field_count(keys); field++)
		buf_printf(out, "%s%c", field_name(keys, field),
			   field + 1 < field_count(keys) ? ',' : '\n');
	vec_each(row, &report->rows) {
		size_t count;
		const struct group *details = report_details(report, row, &count);

		if (!details)
			put_csv_row(report, row, out);
		for (size_t i = 0; details && i < count; i++)
			put_csv_row(report, &details[i], out);
	}
}
