#include "daemon/runtimes/java_lines.h"

#define LONG_ENTRY 0xff
#define WITHOUT_ZEROES 20 /* from this version, each byte of a number is one higher */

/* A byte below 192 ends the number. The lowest bit of the whole is the sign. */
static int64_t take_step(unsigned version, struct cursor *table)
{
	uint32_t number = 0;
	uint8_t byte = 0xff;

	for (unsigned shift = 0; byte >= 192 && shift <= 24; shift += 6) {
		byte = cursor_byte(table);
		number += (uint32_t)(byte - (version >= WITHOUT_ZEROES)) << shift;
	}
	return number & 1 ? -(int64_t)(number >> 1) - 1 : number >> 1;
}

/* Each entry has the steps to the next offset and line. The entries may be in any order. */
int64_t java_line(unsigned version, struct cursor table, int64_t offset)
{
	int64_t best_start = -1;
	int64_t best = 0;
	int64_t start = 0;
	int64_t line = 0;

	for (uint8_t byte; (byte = cursor_byte(&table));) {
		start += byte == LONG_ENTRY ? take_step(version, &table) : byte >> 3;
		line += byte == LONG_ENTRY ? take_step(version, &table) : byte & 7;
		if (offset < 0 ? !best || line < best : start <= offset && start > best_start) {
			best_start = start;
			best = line;
		}
	}
	return table.overrun ? 0 : best;
}
