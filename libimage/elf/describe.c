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
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC))
			return true;
	}
	return false;
}

static void read_debuglink(Elf *elf, struct image_facts *out)
{
	Elf_Scn *section = elf_file_section(elf, ".gnu_debuglink");
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return;
	struct cursor c = cursor_over(data->d_buf, data->d_size);
	const char *name = cursor_string(&c);

	cursor_take(&c, (0 - c.at) % 4);
	uint32_t crc = cursor_u32(&c);

	if (c.overrun)
		return;
	snprintf(out->debuglink, sizeof(out->debuglink), "%s", name);
	out->debuglink_crc =
		elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB ? be32toh(crc) : le32toh(crc);
}

void elf_file_describe(const struct elf_file *file, struct image_facts *out)
{
	Elf *elf = file->elf;
	Elf_Scn *note = elf_file_section(elf, ".note.gnu.build-id");
	struct go_table go;

	if (note)
		find_build_id(elf_getdata(note, NULL), out);
	read_segments(elf, out);
	read_debuglink(elf, out);
	if (has_local_functions(elf_file_section(elf, ".symtab")))
		out->flags |= IMAGE_ALL_SYMBOLS;
	if (elf_file_section(elf, ".debug_line"))
		out->flags |= IMAGE_HAS_LINES;
	else if (go_table_open(&go, file))
		out->flags |= IMAGE_HAS_LINES | IMAGE_ONLY_GO_LINES;
	if (elf_file_section(elf, ".text"))
		out->flags |= IMAGE_HAS_TEXT;
}
