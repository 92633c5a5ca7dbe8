#include "daemon/names/json.h"

#include <ctype.h>

#define LONGEST_KEY 64

/* Steps over blanks, and returns the next byte without taking it. */
static uint8_t peek(struct cursor *c)
{
	while (cursor_left(c) && isspace(c->data[c->at]))
		c->at++;
	return cursor_left(c) ? c->data[c->at] : 0;
}

static void expect(struct cursor *c, uint8_t byte)
{
	peek(c);
	c->overrun |= cursor_byte(c) != byte;
}

static void skip_string(struct cursor *c)
{
	expect(c, '"');
	for (uint8_t byte; (byte = cursor_byte(c)) != '"' && !c->overrun;)
		cursor_take(c, byte == '\\');
}

/* Steps to the comma or bracket that follows a value. */
static void skip_value(struct cursor *c)
{
	for (size_t depth = 0; !c->overrun;) {
		uint8_t byte = peek(c);
		bool closes = byte == '}' || byte == ']';

		if (!depth && (closes || byte == ','))
			return;
		depth += byte == '{' || byte == '[';
		depth -= closes;
		if (byte == '"')
			skip_string(c);
		else
			cursor_take(c, 1);
	}
}

struct cursor json_next_item(struct cursor item)
{
	skip_value(&item);
	expect(&item, ',');
	return item;
}

struct cursor json_first_item(struct cursor array)
{
	expect(&array, '[');
	return array;
}

struct cursor json_member(struct cursor object, const char *key)
{
	char name[LONGEST_KEY];

	for (expect(&object, '{'); !object.overrun; object = json_next_item(object)) {
		bool is_it = json_get_text(object, name, sizeof(name)) && streq(name, key);

		skip_string(&object);
		expect(&object, ':');
		if (is_it)
			break;
	}
	return object;
}

/* Reads what follows a backslash. Returns 0 unless it stands for a character of ASCII. Go's
 * encoder, which writes all the files that matter here, escapes no others that names may have. */
static uint8_t unescape(struct cursor *c)
{
	uint8_t kind = cursor_byte(c);
	char digits[5] = "";

	if (kind != 'u')
		return kind == '"' || kind == '\\' || kind == '/' ? kind : 0;
	cursor_copy(c, digits, 4);
	unsigned long point = strtoul(digits, NULL, 16);

	return strspn(digits, "0123456789abcdefABCDEF") == 4 && point < 0x80 ? (uint8_t)point : 0;
}

bool json_get_text(struct cursor value, char *out, size_t size)
{
	expect(&value, '"');
	for (size_t len = 0; len < size; len++) {
		uint8_t byte = cursor_byte(&value);

		if (byte == '"') {
			out[len] = 0;
			return len;
		}
		byte = byte == '\\' ? unescape(&value) : byte;
		if (byte < ' ' || byte == 0x7f)
			break;
		out[len] = (char)byte;
	}
	*out = 0;
	return false;
}
