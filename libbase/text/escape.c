#include "libbase/text/escape.h"

#include <ctype.h>

/* The length of the UTF-8 character at `text`, or 0 if it is malformed. */
static size_t decode(const char *text, size_t len, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	size_t size = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;

	if (*code < 0xc0 || *code > 0xf4 || size > len)
		return 0;
	*code &= 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = *code >= 0xd800 && *code < 0xe000;

	return *code < least[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* Returns the length of the leading printable ASCII, which is nearly always the whole text. */
static size_t plain_length(const char *text, size_t len)
{
	size_t plain = 0;

	while (plain < len && text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	return plain;
}

static void escape_for_screen(struct buf *out, const char *text, size_t len, bool expand_tabs)
{
	size_t column = plain_length(text, len);

	buf_put(out, text, column);
	for (size_t at = column, size; at < len; at += size, column++) {
		uint32_t code;

		size = decode(text + at, len - at, &code);
		if (size && !is_control(code)) {
			buf_put(out, text + at, size);
			continue;
		}
		size = 1;
		if (text[at] == '\t' && expand_tabs) {
			buf_printf(out, "%*s", (int)(8 - column % 8), "");
			column |= 7;
		} else if (text[at] == '\t' || text[at] == '\n') {
			buf_puts(out, text[at] == '\t' ? "\\t" : "\\n");
		} else {
			buf_printf(out, "\\x%02x", (uint8_t)text[at]);
		}
	}
}

void escape_terminal(struct buf *out, const char *text)
{
	escape_for_screen(out, text, strlen(text), false);
}

void escape_source(struct buf *out, const char *text, size_t len)
{
	escape_for_screen(out, text, len, true);
}

static bool is_plain_in_json(char byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void escape_json(struct buf *out, const char *text)
{
	if (!text) {
		buf_puts(out, "null");
		return;
	}
	buf_byte(out, '"');
	for (size_t at = 0, len = strlen(text), size; at < len; at += MAX(size, 1)) {
		uint32_t code;

		for (size = 0; is_plain_in_json(text[at + size]);)
			size++;
		buf_put(out, text + at, size);
		if (size)
			continue;
		size = decode(text + at, len - at, &code);
		if (!size)
			buf_printf(out, "\\\\x%02x", (uint8_t)text[at]);
		else if (is_control(code))
			buf_printf(out, "\\u%04x", code);
		else if (code == '"' || code == '\\')
			buf_printf(out, "\\%c", (char)code);
		else
			buf_put(out, text + at, size);
	}
	buf_byte(out, '"');
}

void escape_csv(struct buf *out, const char *text)
{
	scoped(buf_release) struct buf cell = { 0 };
	char first = text[strspn(text, " ")];

	if (first && strchr("=+-@", first))
		buf_byte(&cell, '\'');
	escape_terminal(&cell, text);
	if (!strpbrk(buf_text(&cell), "\",;")) {
		buf_put(out, cell.data, cell.len);
		return;
	}
	buf_byte(out, '"');
	for (size_t i = 0; i < cell.len; i++) {
		if (cell.data[i] == '"')
			buf_byte(out, '"');
		buf_byte(out, cell.data[i]);
	}
	buf_byte(out, '"');
}

void escape_xml(struct buf *out, const char *text)
{
	static const char special[] = "<>&\"'";
	static const char *const entities[] = { "lt", "gt", "amp", "quot", "#39" };
	scoped(buf_release) struct buf plain = { 0 };

	escape_terminal(&plain, text);
	for (const char *at = buf_text(&plain); *at; at++) {
		const char *found = strchr(special, *at);

		if (found) {
			buf_printf(out, "&%s;", entities[found - special]);
		} else if (!strncmp(at, "\xef\xbf", 2) && (at[2] & 0xfe) == 0xbe) {
			buf_puts(out, "&#xfffd;"); /* XML has no U+FFFE or U+FFFF */
			at += 2;
		} else {
			buf_byte(out, (uint8_t)*at);
		}
	}
}

void escape_shell(struct buf *out, const char *text)
{
	bool is_plain = *text;

	for (const char *at = text; *at; at++)
		is_plain &= isalnum((unsigned char)*at) || strchr("_-./:@", *at);
	buf_puts(out, is_plain ? "" : "'");
	for (const char *at = text; *at; at++)
		buf_put(out, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
	buf_puts(out, is_plain ? "" : "'");
}

/* wcwidth() would need a UTF-8 locale, which servers often lack. */
static size_t width_of(uint32_t code)
{
	static const uint32_t wide[][2] = {
		{ 0x1100, 0x115f }, { 0x2e80, 0xa4cf },	  { 0xac00, 0xd7a3 },	{ 0xf900, 0xfaff },
		{ 0xff00, 0xff60 }, { 0x1f300, 0x1faff }, { 0x20000, 0x3fffd },
	};

	for (size_t i = 0; i < ARRAY_LEN(wide) && code >= wide[i][0]; i++) {
		if (code <= wide[i][1])
			return 2;
	}
	return code >= 0x300 && code < 0x370 ? 0 : 1;
}

size_t escaped_width(const char *text)
{
	size_t len = strlen(text);
	size_t width = plain_length(text, len);

	for (size_t at = width, size; at < len; at += MAX(size, 1)) {
		uint32_t code;

		size = decode(text + at, len - at, &code);
		width += size ? width_of(code) : 1;
	}
	return width;
}
