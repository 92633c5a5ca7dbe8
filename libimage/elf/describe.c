#include "libimage/elf/describe.h"

#include <stdio.h>

#include "libbase/text/text.h"
#include "libimage/elf/go.h"

static void find_build_id(Elf_Data *notes, struct image_facts *out)
{
	GElf_Nhdr note;
	size_t name;
	size_t value;

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &value));) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    memcmp(bytes + name, "GNU", 4) == 0 && note.n_descsz <= LONGEST_BUILD_ID)
			text_hex(bytes + value, note.n_descsz, out->build_id);
	}
}

static void read_segments(Elf *elf, struct image_facts *out)
{
	size_t count = 0;

	elf_getphdrnum(elf, &count);
	for (int i = 0; i < (int)MIN(count, MAX_SEGMENTS); i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(elf, i, &header))
			break;
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			vec_add(&out->segments,
				{ header.p_offset, header.p_filesz, header.p_vaddr });
		if (header.p_type == PT_NOTE && !*out->build_id)
			find_build_id(elf_getdata_rawchunk(elf, (int64_t)header.p_offset,
							   header.p_filesz, ELF_T_NHDR),
				      out);
	}
}

/* A symbol table has no local functions after `strip -x` or `ld -x`. */
static bool has_local_functions(Elf_Scn *table)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC))
			return true;
	}
	return false;
}

static void read_debuglink(const struct elf_file *file, struct image_facts *out)
{
	struct cursor c = elf_file_raw(elf_file_section(file->elf, ".gnu_debuglink"));
	const char *name = cursor_string(&c);

	cursor_take(&c, (0 - c.at) % 4);
	uint32_t crc = (uint32_t)cursor_fixed(&c, 4, file->big_endian);

	if (c.overrun)
		return;
	snprintf(out->debuglink, sizeof(out->debuglink), "%s", name);
	out->debuglink_crc = crc;
}

void elf_file_describe(const struct elf_file *file, struct image_facts *out)
{
	Elf *elf = file->elf;
	struct go_table go;

	find_build_id(elf_getdata(elf_file_section(elf, ".note.gnu.build-id"), NULL), out);
	read_segments(elf, out);
	read_debuglink(file, out);
	if (has_local_functions(elf_file_section(elf, ".symtab")))
		out->flags |= IMAGE_ALL_SYMBOLS;
	if (elf_file_section(elf, ".debug_line"))
		out->flags |= IMAGE_HAS_LINES;
	else if (go_table_open(&go, file))
		out->flags |= IMAGE_HAS_LINES | IMAGE_ONLY_GO_LINES;
	if (elf_file_section(elf, ".text"))
		out->flags |= IMAGE_HAS_TEXT;
}
