#include "daemon/runtimes/python_lines.h"

#define NO_LINE_STEP (-128)

/* The kinds of entry, from 3.11. The kinds below these are on the same line as the entry before. */
enum entry_kind {
	SAME_LINE = 10, /* the next two are one and two lines later */
	WITHOUT_COLUMNS = 13,
	LONG_FORM,
	WITHOUT_LINE,
};

/* Before 3.10, each pair says how far it is to the start of the next line, and then which it is. */
static int64_t by_starts(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_byte(&table);
		if (start > offset)
			break;
		line += (int8_t)cursor_byte(&table);
	}
	return line;
}

/* In 3.10, each pair has the length of a range and its line. */
static int64_t by_ranges(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_byte(&table);
		int step = (int)(cursor_byte(&table) ^ 0x80) - 0x80;

		line += step == NO_LINE_STEP ? 0 : step;
		if (end > offset)
			return step == NO_LINE_STEP ? 0 : line;
	}
	return 0;
}

/* Six bits in each byte, lowest first. The lowest bit of the whole is the sign. */
static int64_t take_step(struct cursor *table)
{
	uint64_t number = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
		byte = cursor_byte(table);
		number |= (uint64_t)(byte & 0x3f) << shift;
	}
	return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* From 3.11, only the first byte of an entry has the top bit. It has the kind and the length. */
static int64_t by_locations(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t end = 0; cursor_left(&table);) {
		uint8_t byte = cursor_byte(&table);
		int kind = byte >> 3 & 15;

		if (!(byte & 0x80))
			continue;
		end += INT64_C(2) * ((byte & 7) + 1);
		if (kind == WITHOUT_COLUMNS || kind == LONG_FORM)
			line += take_step(&table);
		else if (kind >= SAME_LINE && kind < WITHOUT_COLUMNS)
			line += kind - SAME_LINE;
		if (end > offset)
			return kind == WITHOUT_LINE ? 0 : line;
	}
	return 0;
}

int64_t python_line(unsigned minor_version, struct cursor table, int64_t first_line, int64_t offset)
{
	if (offset < 0) /* the function has not begun */
		return first_line;
	return (minor_version < 10    ? by_starts
		: minor_version == 10 ? by_ranges
				      : by_locations)(table, first_line, offset);
}
