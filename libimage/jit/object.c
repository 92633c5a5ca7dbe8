#include "libimage/jit/object.h"

#include <dwarf.h>
#include <elf.h>

#include "libbase/strpool.h"
#include "libimage/facts.h"

#define PUT(buf, type, value) buf_put(buf, &(type){ value }, sizeof(type))

struct object {
	struct buf *out;
	VEC(Elf64_Shdr) sections;
	VEC(Elf64_Phdr) segments;
	struct buf strings; /* of sections and symbols alike */
	struct buf symbols, info, lines;
};

static void object_release(struct object *object)
{
	vec_release(&object->sections);
	vec_release(&object->segments);
	buf_release(&object->strings);
	buf_release(&object->symbols);
	buf_release(&object->info);
	buf_release(&object->lines);
}

static void put_signed(struct buf *out, int64_t value)
{
	for (; value < -64 || value > 63; value >>= 7)
		buf_byte(out, (uint8_t)(value | 0x80));
	buf_byte(out, value & 0x7f);
}

/* Appends a 32-bit length and then `bytes`, and empties `bytes`. */
static void put_sized(struct buf *out, struct buf *bytes)
{
	PUT(out, uint32_t, (uint32_t)bytes->len);
	buf_put(out, bytes->data, bytes->len);
	bytes->len = 0;
}

static void put_line_program(const struct jit_function *function, struct strpool *files,
			     struct buf *out)
{
	uint64_t at = 0;
	int64_t last_line = 1;

	buf_put(out, (const uint8_t[]){ 0, 9, DW_LNE_set_address }, 3);
	PUT(out, uint64_t, function->start);
	for (struct cursor c = cursor_of(&function->lines); cursor_left(&c);) {
		uint64_t offset = cursor_index(&c, function->size);
		int64_t line = cursor_index(&c, UINT32_MAX);
		const char *file = cursor_string(&c);

		if (*file) {
			buf_byte(out, DW_LNS_set_file);
			buf_varint(out, strpool_add(files, file));
		}
		if (c.overrun || offset < at)
			continue;
		buf_byte(out, DW_LNS_advance_pc);
		buf_varint(out, offset - at);
		buf_byte(out, DW_LNS_advance_line);
		put_signed(out, line - last_line);
		buf_byte(out, DW_LNS_copy);
		at = offset;
		last_line = line;
	}
	buf_byte(out, DW_LNS_advance_pc);
	buf_varint(out, function->size - at);
	buf_put(out, (const uint8_t[]){ 0, 1, DW_LNE_end_sequence }, 3);
}

static void add_unit(struct object *object, const struct jit_function *function)
{
	/* The line table's header: instruction sizes, the special opcodes' parameters, the standard
	 * opcodes' operand counts, and an empty list of directories. */
	static const uint8_t parameters[] = { 1, 1, 1, 0, 1, 13, 0, 1, 1, 1,
					      1, 0, 0, 0, 1, 0,	 0, 1, 0 };
	scoped(strpool_release) struct strpool files = { 0 };
	scoped(buf_release) struct buf program = { 0 };
	scoped(buf_release) struct buf header = { 0 };
	scoped(buf_release) struct buf unit = { 0 };

	PUT(&unit, uint16_t, 4);
	PUT(&unit, uint32_t, 0);
	buf_put(&unit, (const uint8_t[]){ sizeof(uint64_t), 1 }, 2);
	PUT(&unit, uint32_t, (uint32_t)object->lines.len);
	PUT(&unit, uint64_t, function->start);
	PUT(&unit, uint32_t, function->size);
	put_sized(&object->info, &unit);

	put_line_program(function, &files, &program);
	buf_put(&header, parameters, sizeof(parameters));
	vec_each(file, &files.texts) {
		buf_string(&header, *file);
		buf_put(&header, (const uint8_t[3]){ 0 }, 3);
	}
	buf_byte(&header, 0);
	PUT(&unit, uint16_t, 4);
	put_sized(&unit, &header);
	buf_put(&unit, program.data, program.len);
	put_sized(&object->lines, &unit);
}

static uint32_t add_string(struct object *object, const char *text)
{
	size_t at = object->strings.len;

	buf_string(&object->strings, text);
	return (uint32_t)at;
}

/* Appends the bytes at a multiple of 8, and returns their offset. */
static uint64_t put_aligned(struct buf *out, const void *bytes, size_t len)
{
	buf_put(out, (const uint8_t[8]){ 0 }, (0 - out->len) % 8);
	buf_put(out, bytes, len);
	return out->len - len;
}

static Elf64_Shdr *add_section(struct object *object, const char *name, uint32_t type,
			       const struct buf *bytes)
{
	Elf64_Shdr section = { .sh_name = add_string(object, name),
			       .sh_type = type,
			       .sh_addralign = 1 };

	section.sh_size = bytes->len;
	section.sh_offset = put_aligned(object->out, bytes->data, bytes->len);
	return vec_add(&object->sections, section);
}

static Elf64_Shdr *add_text(struct object *object, uint64_t start, uint64_t size,
			    const struct buf *code)
{
	Elf64_Shdr *text =
		add_section(object, ".text", code->len ? SHT_PROGBITS : SHT_NOBITS, code);

	text->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	text->sh_addr = start;
	text->sh_size = size;
	return text;
}

static void add_function(struct object *object, const struct jit_function *function)
{
	Elf64_Sym symbol = { .st_name = add_string(object, function->name),
			     .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
			     .st_shndx = 1,
			     .st_value = function->start,
			     .st_size = function->size };

	if (function->code.len && object->segments.len < MAX_SEGMENTS) {
		symbol.st_shndx = (uint16_t)object->sections.len;
		uint64_t offset = add_text(object, function->start, function->size, &function->code)
					  ->sh_offset;

		vec_add(&object->segments, { PT_LOAD, PF_R | PF_X, offset, function->start,
					     function->start, function->size, function->size, 1 });
	}
	buf_put(&object->symbols, &symbol, sizeof(symbol));
	if (function->lines.len)
		add_unit(object, function);
}

static void add_tables(struct object *object)
{
	/* The only abbreviation: a unit with a line table, a start and a size. */
	static const uint8_t unit_form[] = { 1,
					     DW_TAG_compile_unit,
					     DW_CHILDREN_no,
					     DW_AT_stmt_list,
					     DW_FORM_sec_offset,
					     DW_AT_low_pc,
					     DW_FORM_addr,
					     DW_AT_high_pc,
					     DW_FORM_data4,
					     0,
					     0,
					     0 };
	scoped(buf_release) struct buf forms = { 0 };

	if (object->lines.len) {
		buf_put(&forms, unit_form, sizeof(unit_form));
		add_section(object, ".debug_abbrev", SHT_PROGBITS, &forms);
		add_section(object, ".debug_info", SHT_PROGBITS, &object->info);
		add_section(object, ".debug_line", SHT_PROGBITS, &object->lines);
	}
	Elf64_Shdr *symbols = add_section(object, ".symtab", SHT_SYMTAB, &object->symbols);

	symbols->sh_entsize = sizeof(Elf64_Sym);
	symbols->sh_info = (uint32_t)(symbols->sh_size / symbols->sh_entsize);
	symbols->sh_link = (uint32_t)object->sections.len;
	add_section(object, ".strtab", SHT_STRTAB, &object->strings);
}

void jit_object_write(const struct jit_function *functions, size_t count, uint32_t machine,
		      struct buf *out)
{
	scoped(object_release) struct object object = { .out = out };
	const struct jit_function *last = &functions[count - 1];
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = (uint16_t)machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_shentsize = sizeof(Elf64_Shdr),
	};

	buf_put(out, &header, sizeof(header));
	add_string(&object, "");
	PUT(&object.symbols, Elf64_Sym, 0);
	vec_add(&object.sections, { 0 });
	/* Section 1 holds the functions whose code is not included. */
	add_text(&object, functions->start, last->start + last->size - functions->start,
		 &(struct buf){ 0 });
	for (size_t i = 0; i < count; i++)
		add_function(&object, &functions[i]);
	add_tables(&object);
	header.e_phnum = (uint16_t)object.segments.len;
	if (header.e_phnum)
		header.e_phoff =
			put_aligned(out, object.segments.at, header.e_phnum * sizeof(Elf64_Phdr));
	header.e_shnum = (uint16_t)object.sections.len;
	header.e_shstrndx = header.e_shnum - 1;
	header.e_shoff = put_aligned(out, object.sections.at, header.e_shnum * sizeof(Elf64_Shdr));
	memcpy(out->data, &header, sizeof(header));
}
