/* The table of functions and lines that Go's runtime needs, and that stripping therefore leaves.
 * Its formats of Go 1.2, 1.16, 1.18 and 1.20 are read. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/naming.h"

/* It borrows from the file, and needs no release. */
struct go_table {
	struct cursor functions, records, names, units, files, values;
	struct cursor inlined; /* see go_find_inlining() */
	uint64_t count, address;
	uint64_t text; /* what the functions' starts are relative to */
	unsigned version, quantum, word, start_size;
	bool big_endian;
};

/* Gives false, cheaply, for a program that is not Go's. */
bool go_table_open(struct go_table *table, const struct elf_file *file);
void go_add_symbols(const struct go_table *table, struct candidates *out);

struct go_function {
	uint64_t start, end; /* the next one starts at its end */
	const char *name;
	/* Empty, or pairs of varints: a change of size, and the quanta of code for which it holds.
	 */
	struct cursor frame_sizes;
	bool is_top_frame, writes_sp; /* known from Go 1.18 on */
};

/* `index` is below the table's count. */
struct go_function go_function_at(const struct go_table *table, uint64_t index);

struct go_frame {
	const char *path;
	uint32_t line;
	const char *function; /* the inlined one that has the line; empty in the last frame */
};

/* Makes the inlined calls known, from Go 1.18 on. Not cheap. */
void go_find_inlining(struct go_table *table, const struct elf_file *file);
/* Fills `frames`, innermost first, and gives their number. */
size_t go_find_frames(const struct go_table *table, uint64_t address, struct go_frame *frames,
		      size_t max);
