#include "pp/format/json.h"

#include <math.h>

#include "libbase/text/escape.h"
#include "libbase/text/text.h"

#define MILLION 1000000

/* printf() is slow, and a report has tens of thousands of numbers. */
static void put_digits(struct buf *out, uint64_t value, size_t at_least)
{
	char digits[20];
	size_t first = sizeof(digits);

	for (; value || sizeof(digits) - first < at_least; value /= 10)
		digits[--first] = (char)('0' + value % 10);
	buf_put(out, digits + first, sizeof(digits) - first);
}

static void begin_value(struct json *json, const char *name, bool on_new_line)
{
	if (json->needs_comma)
		buf_byte(json->out, ',');
	if (on_new_line)
		buf_byte(json->out, '\n');
	for (unsigned spaces = on_new_line ? MIN(json->depth, 64) : json->needs_comma; spaces;
	     spaces--)
		buf_byte(json->out, ' ');
	if (name) {
		escape_json(json->out, name);
		buf_puts(json->out, ": ");
	}
	json->needs_comma = true;
}

void json_open(struct json *json, const char *name, char bracket)
{
	begin_value(json, name, !name && json->depth && !json->is_one_line);
	buf_byte(json->out, (uint8_t)bracket);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	buf_byte(json->out, (uint8_t)bracket);
	json->needs_comma = true;
	if (!--json->depth)
		buf_byte(json->out, '\n');
}

void json_text(struct json *json, const char *name, const char *text)
{
	begin_value(json, name, false);
	escape_json(json->out, text);
}

void json_known(struct json *json, const char *name, const char *text)
{
	json_text(json, name, *text ? text : NULL);
}

void json_raw(struct json *json, const char *name, const char *value)
{
	begin_value(json, name, false);
	buf_puts(json->out, value);
}

void json_count(struct json *json, const char *name, uint64_t count)
{
	begin_value(json, name, false);
	put_digits(json->out, count, 1);
}

void json_count_if(struct json *json, const char *name, bool is_known, uint64_t count)
{
	json_raw(json, name, is_known ? show_format("%" PRIu64, count).text : "null");
}

void json_real(struct json *json, const char *name, double value)
{
	begin_value(json, name, false);
	put_real(json->out, value);
}

void json_flag(struct json *json, const char *name, bool flag)
{
	json_raw(json, name, flag ? "true" : "false");
}

void put_real(struct buf *out, double value)
{
	/* Near a tie, the product may be rounded otherwise than the value itself. */
	if (value > 0 && value < MILLION && fabs(value * MILLION - rint(value * MILLION)) < 0.49) {
		uint64_t millionths = (uint64_t)llrint(value * MILLION);

		put_digits(out, millionths / MILLION, 1);
		buf_byte(out, '.');
		put_digits(out, millionths % MILLION, 6);
	} else {
		buf_printf(out, "%.6f", value);
	}
	while (out->data[out->len - 1] == '0' && out->data[out->len - 2] != '.')
		out->len--;
}
