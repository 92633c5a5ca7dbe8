#include "libimage/worker/dwarf/linetable.h"

#include <dwarf.h>

static uint64_t read_fixed(const struct line_table *table, struct cursor *c, size_t size)
{
	return cursor_fixed(c, size, table->sections->big_endian);
}

static void read_field(const struct line_table *table, struct cursor *c, uint64_t content,
		       uint64_t form, struct line_file *out)
{
	const char *text = NULL;
	const uint8_t *bytes = NULL;
	uint64_t number = 0;

	switch (form) {
	case DW_FORM_string:
		text = cursor_string(c);
		break;
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		text = cursor_string_at(form == DW_FORM_strp ? table->sections->str
							     : table->sections->line_str,
					read_fixed(table, c, table->offset_size));
		break;
	case DW_FORM_udata:
		number = cursor_varint(c);
		break;
	case DW_FORM_data1:
	case DW_FORM_data2:
		number = read_fixed(table, c, form == DW_FORM_data1 ? 1 : 2);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
		number = read_fixed(table, c, form == DW_FORM_data4 ? 4 : 8);
		break;
	case DW_FORM_data16:
		bytes = cursor_take(c, 16);
		break;
	case DW_FORM_block:
		cursor_take(c, cursor_varint(c));
		break;
	default:
		c->overrun = true;
	}
	if (content == DW_LNCT_path)
		out->name = text;
	else if (content == DW_LNCT_directory_index)
		out->directory = number;
	else if (content == DW_LNCT_MD5)
		out->md5 = bytes;
}

/* Reads a DWARF 5 list of directories or files, which describes its own fields. */
static void read_described(struct line_table *table, struct cursor *c, bool of_files)
{
	uint8_t field_count = cursor_byte(c);
	struct cursor fields = *c;

	for (int i = 0; i < 2 * field_count; i++)
		cursor_varint(c);
	for (uint64_t left = cursor_varint(c); left && field_count && !c->overrun; left--) {
		struct line_file entry = { 0 };
		struct cursor field = fields;

		for (int i = 0; i < field_count; i++) {
			uint64_t content = cursor_varint(&field);

			read_field(table, c, content, cursor_varint(&field), &entry);
		}
		if (of_files)
			vec_add(&table->files, entry);
		else
			vec_add(&table->directories, entry);
	}
}

/* Before DWARF 5, both lists count from 1. */
static void read_plain_lists(struct line_table *table, struct cursor *c)
{
	const char *name;

	vec_add(&table->directories, { 0 });
	while (*(name = cursor_string(c)))
		vec_add(&table->directories, { .name = name });
	vec_add(&table->files, { 0 });
	while (*(name = cursor_string(c))) {
		vec_add(&table->files, { .name = name, .directory = cursor_varint(c) });
		cursor_varint(c); /* time */
		cursor_varint(c); /* size */
	}
}

bool line_table_open(struct line_table *table, const struct dwarf *sections, uint64_t offset)
{
	struct cursor section = cursor_from(sections->line, offset);

	*table = (struct line_table){ .sections = sections, .offset_size = 4 };
	uint64_t length = read_fixed(table, &section, 4);

	if (length == UINT32_MAX)
		length = read_fixed(table, &section, table->offset_size = 8);
	struct cursor *unit = &table->program;

	*unit = cursor_part(&section, length);
	table->version = (unsigned)read_fixed(table, unit, 2);
	if (table->version >= 5)
		cursor_take(unit, 2); /* the sizes of an address and a segment */
	struct cursor header = cursor_part(unit, read_fixed(table, unit, table->offset_size));

	table->instruction_size = cursor_byte(&header);
	cursor_take(&header, table->version >= 4 ? 2 : 1); /* VLIW bundles; is_stmt */
	table->line_base = (cursor_byte(&header) ^ 0x80) - 0x80;
	table->line_range = cursor_byte(&header);
	table->first_special = cursor_byte(&header);
	table->operand_counts = cursor_part(&header, table->first_special - 1U);
	if (table->version >= 5) {
		read_described(table, &header, false);
		read_described(table, &header, true);
	} else {
		read_plain_lists(table, &header);
	}
	return !header.overrun && table->version >= 2 && table->version <= 5 && table->line_range;
}

char *line_table_path(const struct line_table *table, const struct line_file *file,
		      const char *compile_dir)
{
	const char *directory = NULL;

	if (file->directory < table->directories.len)
		directory = table->directories.at[file->directory].name;
	if (file->name[0] == '/')
		return estrdup(file->name);
	/* Directory 0 is the compiler's own, even where that was recorded as a relative path. */
	if (!directory || !*directory)
		directory = compile_dir;
	else if (file->directory && *directory != '/' && compile_dir && *compile_dir)
		return eformat("%s/%s/%s", compile_dir, directory, file->name);
	return directory && *directory ? eformat("%s/%s", directory, file->name)
				       : estrdup(file->name);
}

struct registers {
	uint64_t address, file, line, discriminator;
};

enum step {
	STEP_ON,
	STEP_ROW,
	STEP_END
};

static enum step run_extended(struct line_table *table, struct registers *state)
{
	struct cursor operands = cursor_part(&table->program, cursor_varint(&table->program));
	uint8_t opcode = cursor_byte(&operands);

	if (opcode == DW_LNE_set_address)
		state->address = read_fixed(table, &operands, MIN(cursor_left(&operands), 8));
	if (opcode == DW_LNE_set_discriminator)
		state->discriminator = cursor_varint(&operands);
	return opcode == DW_LNE_end_sequence ? STEP_END : STEP_ON;
}

static enum step run_one(struct line_table *table, struct registers *state)
{
	struct cursor *c = &table->program;
	unsigned opcode = cursor_byte(c);

	if (opcode >= table->first_special) {
		opcode -= table->first_special;
		state->address += (uint64_t)(opcode / table->line_range) * table->instruction_size;
		state->line += (uint64_t)(table->line_base + (int64_t)(opcode % table->line_range));
		return STEP_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(table, state);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		state->address += cursor_varint(c) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		state->line += cursor_signed(c);
		break;
	case DW_LNS_set_file:
		state->file = cursor_varint(c);
		break;
	case DW_LNS_const_add_pc:
		state->address += (uint64_t)((255U - table->first_special) / table->line_range) *
				  table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += read_fixed(table, c, 2);
		break;
	default:
		for (int left = table->operand_counts.data[opcode - 1]; left; left--)
			cursor_varint(c);
	}
	return STEP_ON;
}

void line_table_run(struct line_table *table, uint64_t lowest,
		    void (*found)(void *context, uint64_t start, uint64_t end, struct line_row row),
		    void *context)
{
	static const struct registers initial = { .file = 1, .line = 1 };
	struct registers state = initial;
	struct registers row = initial;
	bool started = false;
	bool live = false;

	while (cursor_left(&table->program)) {
		enum step step = run_one(table, &state);

		if (step == STEP_ON)
			continue;
		/* Some linkers mark a discarded sequence with -1 or -2 instead of 0. */
		if (!started)
			live = state.address >= lowest && state.address < UINT64_MAX - 1;
		else if (live && state.address > row.address)
			found(context, row.address, state.address,
			      (struct line_row){ row.file, (uint32_t)row.line,
						 (uint32_t)row.discriminator });
		row = state;
		state.discriminator = 0;
		started = step == STEP_ROW;
		if (step == STEP_END)
			state = initial;
	}
}

void line_table_release(struct line_table *table)
{
	vec_release(&table->files);
	vec_release(&table->directories);
}
