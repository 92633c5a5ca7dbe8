/* One unit's table in .debug_line, of DWARF 2 to 5. */
#pragma once

#include "libimage/digest.h"
#include "libimage/worker/dwarf/units.h"

struct line_file {
	const char *name; /* NULL for a number that names no file */
	uint64_t directory;
	const uint8_t *md5; /* or NULL */
};

struct line_row {
	uint64_t file;
	uint32_t line, discriminator;
};

struct line_table {
	VEC(struct line_file) files;

	/* Private. */
	VEC(struct line_file) directories;
	const struct dwarf *sections;
	struct cursor program, operand_counts;
	unsigned version, offset_size;
	uint8_t instruction_size, line_range, first_special;
	int line_base;
};

/* Returns false if the header is malformed. Release the table either way. */
bool line_table_open(struct line_table *table, const struct dwarf *sections, uint64_t offset);
/* Returns the path of a file. The caller frees it. */
char *line_table_path(const struct line_table *table, const struct line_file *file,
		      const char *compile_dir);
/* Reports each range of addresses that belongs to one line. Skips sequences that start below
 * `lowest`, where the linker puts discarded code. */
void line_table_run(struct line_table *table, uint64_t lowest,
		    void (*found)(void *context, uint64_t start, uint64_t end, struct line_row row),
		    void *context);
void line_table_release(struct line_table *table);
