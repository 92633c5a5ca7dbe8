#include "libimage/elf/go.h"

#include "libbase/sort.h"

/* The 32-bit fields of a function's record, after its start. */
enum field {
	FIELD_NAME = 0,
	FIELD_FRAME_SIZES = 3,
	FIELD_FILES = 4,
	FIELD_LINES = 5,
	FIELD_TABLE_COUNT = 6,
	FIELD_UNIT = 7,
	FIELD_FIRST_LINE = 8, /* since Go 1.20 */
	/* Four single bytes, of which the second holds flags. This field and the next come one
	 * position later since Go 1.20. */
	FIELD_BYTES = 8,
	FIELD_TABLES = 9, /* the offsets of the function's data follow */
};

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

/* The positions of these addresses in the runtime's moduledata, in words. */
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA 38 /* two later since Go 1.20 */

#define TABLE_OF_CALLS 2
#define DATA_OF_CALLS 3

static uint64_t number_at(const struct go_table *table, struct cursor c, uint64_t index,
			  size_t size)
{
	cursor_take(&c, index * size);
	return cursor_fixed(&c, size, table->big_endian);
}

/* Finds moduledata, which begins with the addresses of the table's header and of its names. */
static struct cursor find_module(const struct go_table *table, Elf *elf)
{
	static const char *const homes[] = { ".go.module", ".noptrdata", ".data" };
	size_t word = table->word;

	for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
		struct cursor data = elf_file_raw(elf_file_section(elf, homes[i]));

		for (size_t at = 0; at < data.len / word; at++) {
			if (number_at(table, data, at, word) == table->address &&
			    number_at(table, data, at + 1, word) ==
				    table->address + table->names.at)
				return cursor_from(data, at * word);
		}
	}
	return cursor_over(NULL, 0);
}

static bool read_header(struct go_table *table, Elf *elf, struct cursor whole, uint64_t address)
{
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->values,
				   &table->functions };
	struct cursor c = whole;
	uint64_t magic = cursor_fixed(&c, 4, table->big_endian);
	bool is_padded = cursor_fixed(&c, 2, false) == 0;

	table->quantum = cursor_byte(&c);
	table->address = address;
	size_t word = table->word = cursor_byte(&c);

	table->version = magic == 0xfffffffb   ? 2
			 : magic == 0xfffffffa ? 16
			 : magic == 0xfffffff0 ? 18
			 : magic == 0xfffffff1 ? 20
					       : 0;
	if (!table->version || !is_padded || !table->quantum || table->quantum > 4 ||
	    (word != 4 && word != 8))
		return false;
	table->count = cursor_fixed(&c, word, table->big_endian);
	table->start_size = table->version >= 18 ? 4 : (unsigned)word;
	table->text = 0;
	if (table->version == 2) {
		table->functions = c;
		table->records = table->names = table->files = table->values = whole;
		cursor_take(&c, (2 * table->count + 1) * word);
		table->units = cursor_from(whole, cursor_fixed(&c, 4, table->big_endian));
	} else {
		cursor_take(&c, word); /* the number of files */
		table->text = cursor_fixed(&c, table->version >= 18 ? word : 0, table->big_endian);
		for (size_t i = 0; i < ARRAY_LEN(parts); i++)
			*parts[i] = cursor_from(whole, cursor_fixed(&c, word, table->big_endian));
		table->records = table->functions;
	}
	if (c.overrun || !table->count ||
	    table->count >= cursor_left(&table->functions) / table->start_size / 2)
		return false;
	if (table->version >= 18 && !table->text) /* later versions leave it out */
		table->text = number_at(table, find_module(table, elf), MODULE_TEXT, word);
	return table->version < 18 || table->text;
}

bool go_table_open(struct go_table *table, const struct elf_file *file)
{
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	GElf_Shdr header;

	*table = (struct go_table){ .big_endian = file->big_endian };
	if (!elf_file_section(file->elf, ".go.buildinfo") && !elf_file_section(file->elf, homes[0]))
		return false;
	/* The system linker may put the table anywhere within the last of these sections. */
	for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
		Elf_Scn *section = elf_file_section(file->elf, homes[i]);
		struct cursor bytes = elf_file_raw(section);

		for (size_t at = 0; at + 8 < bytes.len && gelf_getshdr(section, &header); at += 4) {
			if (bytes.data[at + 1] == 0xff &&
			    read_header(table, file->elf,
					cursor_over(bytes.data + at, bytes.len - at),
					header.sh_addr + at))
				return true;
		}
	}
	return false;
}

static uint64_t start_of(const struct go_table *table, uint64_t function)
{
	return table->text + number_at(table, table->functions, 2 * function, table->start_size);
}

static struct cursor fields_of(const struct go_table *table, uint64_t function)
{
	uint64_t record = number_at(table, table->functions, 2 * function + 1, table->start_size);

	return cursor_from(table->records, record + table->start_size);
}

static uint64_t field_of(const struct go_table *table, uint64_t function, uint64_t field)
{
	return number_at(table, fields_of(table, function), field, 4);
}

struct go_function go_function_at(const struct go_table *table, uint64_t index)
{
	uint64_t sizes = field_of(table, index, FIELD_FRAME_SIZES);
	uint64_t bytes = FIELD_BYTES + (table->version >= 20);
	uint64_t flags = number_at(table, fields_of(table, index), 4 * bytes + 1, 1);

	return (struct go_function){
		.start = start_of(table, index),
		.end = start_of(table, index + 1),
		.name = cursor_string_at(table->names, field_of(table, index, FIELD_NAME)),
		.frame_sizes = sizes ? cursor_from(table->values, sizes) : cursor_over(NULL, 0),
		.is_top_frame = flags & FLAG_TOP_FRAME,
		.writes_sp = flags & FLAG_WRITES_SP,
	};
}

/* A pc-value table lists changes of a value, each with the length of code for which it holds.
 * Returns the value at `offset`. If there is none, returns -1 and sets `end` to the length of code
 * that the table covers. */
static int32_t value_at(const struct go_table *table, uint64_t function, uint64_t field,
			uint64_t offset, uint64_t *end)
{
	uint64_t place = field_of(table, function, field);
	struct cursor c = cursor_from(table->values, place);
	uint64_t value = UINT64_MAX;

	for (*end = 0; place;) {
		uint64_t change = cursor_varint(&c);

		if (c.overrun || (!change && *end))
			break;
		value += unzigzag(change);
		*end += cursor_varint(&c) * table->quantum;
		if (offset < *end)
			return (int32_t)value;
	}
	return -1;
}

void go_add_symbols(const struct go_table *table, struct candidates *out)
{
	for (uint64_t i = 0; i < table->count; i++) {
		struct go_function function = go_function_at(table, i);
		uint64_t size;

		/* Code in other languages may lie between this function and the next. */
		value_at(table, i, FIELD_FRAME_SIZES, UINT64_MAX, &size);
		if (*function.name && size)
			vec_add(out, { .start = function.start,
				       .size = MIN(size, function.end - function.start),
				       .name = function.name });
	}
}

void go_find_inlining(struct go_table *table, const struct elf_file *file)
{
	struct cursor module = find_module(table, file->elf);
	uint64_t at = MODULE_FUNCTION_DATA + (table->version >= 20 ? 2 : 0);
	uint64_t data = number_at(table, module, at, table->word);
	GElf_Shdr header;

	/* The layout of moduledata can change without a new version number, so check the three
	 * fields before this one: the start of the types, their end, and .rodata. */
	if (table->version < 18 || !gelf_getshdr(elf_file_section(file->elf, ".rodata"), &header) ||
	    number_at(table, module, at - 3, table->word) >=
		    number_at(table, module, at - 2, table->word) ||
	    number_at(table, module, at - 1, table->word) - header.sh_addr >= header.sh_size)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
		    header.sh_type == SHT_PROGBITS && data - header.sh_addr < header.sh_size)
			table->inlined = cursor_from(elf_file_raw(section), data - header.sh_addr);
	}
}

/* Returns the name of the function inlined at `*offset`, and moves `*offset` to its call site.
 * Returns an empty name if none is inlined there. Sets the `first_line` of whichever it is. */
static const char *step_out(const struct go_table *table, uint64_t function, uint64_t *offset,
			    uint32_t *first_line)
{
	bool is_new = table->version >= 20;
	uint64_t tables = FIELD_TABLES + is_new;
	uint64_t count = field_of(table, function, FIELD_TABLE_COUNT);
	uint64_t end;

	*first_line = is_new ? (uint32_t)field_of(table, function, FIELD_FIRST_LINE) : 0;
	if (!table->inlined.len || count <= TABLE_OF_CALLS)
		return "";
	int32_t index = value_at(table, function, tables + TABLE_OF_CALLS, *offset, &end);
	uint64_t calls = field_of(table, function, tables + count + DATA_OF_CALLS);

	if (index < 0)
		return "";
	/* Each call has its name, then the offset of an instruction on the line of the call. */
	struct cursor call = cursor_from(
		table->inlined, calls + (uint64_t)index * (is_new ? 16 : 20) + (is_new ? 4 : 12));
	uint64_t name = cursor_fixed(&call, 4, table->big_endian);

	*offset = cursor_fixed(&call, 4, table->big_endian);
	*first_line = is_new ? (uint32_t)cursor_fixed(&call, 4, table->big_endian) : 0;
	return call.overrun ? "" : cursor_string_at(table->names, name);
}

size_t go_find_frames(const struct go_table *table, uint64_t address, struct go_frame *frames,
		      size_t max)
{
	uint64_t low = FIRST_WHERE(i, table->count, start_of(table, i) > address);

	if (!low--)
		return 0;
	uint64_t offset = address - start_of(table, low);
	uint64_t unit = table->version >= 16 ? field_of(table, low, FIELD_UNIT) : 0;

	for (size_t count = 0; count < max; count++) {
		uint64_t end;
		int32_t file = value_at(table, low, FIELD_FILES, offset, &end);
		int32_t line = value_at(table, low, FIELD_LINES, offset, &end);

		if (file < 0 || line < 0)
			break;
		frames[count] = (struct go_frame){
			cursor_string_at(table->files,
					 number_at(table, table->units, unit + (uint64_t)file, 4)),
			.line = (uint32_t)line
		};
		frames[count].function = step_out(table, low, &offset, &frames[count].first_line);
		if (!*frames[count].function)
			return count + 1;
	}
	return 0;
}
