/* The table of functions and lines that Go's runtime needs, and that stripping therefore leaves.
 * Its formats of Go 1.2, 1.16, 1.18 and 1.20 are read. */
#pragma once

#include "libimage/naming.h"
#include "libimage/worker/elf_file.h"

/* Private. It borrows from the file, and needs no release. */
struct go_table {
	struct cursor functions, records, names, units, files, values;
	uint64_t count;
	uint64_t text; /* what the functions' starts are relative to */
	unsigned version, quantum, start_size;
	bool big_endian;
};

/* Gives false, cheaply, for a program that is not Go's. */
bool go_table_open(struct go_table *table, const struct elf_file *file);
void go_add_symbols(const struct go_table *table, struct candidates *out);
/* Gives the file of the innermost inlined code, or NULL. */
const char *go_find_line(const struct go_table *table, uint64_t address, uint32_t *line);
