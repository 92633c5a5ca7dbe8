/* Reads Go's table of functions and lines (pclntab), which survives stripping because the runtime
 * needs it. Supports the formats of Go 1.2, 1.16, 1.18 and 1.20. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/naming.h"

/* Points into the file, and needs no release. */
struct go_table {
	struct cursor functions, records, names, units, files, values;
	struct cursor inlined; /* see go_find_inlining() */
	uint64_t count, address;
	uint64_t text; /* what the functions' starts are relative to */
	unsigned version, quantum, word, start_size;
	bool big_endian;
};

/* Returns false, cheaply, for a program that is not written in Go. */
bool go_table_open(struct go_table *table, const struct elf_file *file);
void go_add_symbols(const struct go_table *table, struct candidates *out);

struct go_function {
	uint64_t start, end; /* `end` is the start of the next function */
	const char *name;
	/* Pairs of varints: a change of frame size, and the length of code, in quanta, for which
	 * that size holds. May be empty. */
	struct cursor frame_sizes;
	bool is_top_frame, writes_sp; /* known from Go 1.18 on */
};

/* `index` is below the table's count. */
struct go_function go_function_at(const struct go_table *table, uint64_t index);

struct go_frame {
	const char *path;
	const char *function; /* the inlined function with this line; empty in the last frame */
	uint32_t line;
	uint32_t first_line; /* of the function with this line; 0 before Go 1.20 */
};

/* Finds the data on inlined calls, for Go 1.18 and later. This is slow. */
void go_find_inlining(struct go_table *table, const struct elf_file *file);
/* Fills `frames`, innermost first, and returns their number. */
size_t go_find_frames(const struct go_table *table, uint64_t address, struct go_frame *frames,
		      size_t max);
