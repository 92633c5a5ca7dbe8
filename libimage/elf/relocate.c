#include "libimage/elf/relocate.h"

#include "libbase/sort.h"

/* Debug information needs only absolute relocations, except on machines with linker relaxation. */
static const struct machine {
	uint16_t number;
	uint32_t four_bytes, eight_bytes;
} machines[] = {
	{ EM_X86_64, R_X86_64_32, R_X86_64_64 },
	{ EM_386, R_386_32, UINT32_MAX },
	{ EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64 },
	{ EM_ARM, R_ARM_ABS32, UINT32_MAX },
	{ EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64 },
	{ EM_PPC, R_PPC_ADDR32, UINT32_MAX },
	{ EM_S390, R_390_32, R_390_64 },
};

static bool read_entry(Elf_Data *data, int index, bool has_addend, GElf_Rela *out)
{
	GElf_Rel plain;

	if (has_addend)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static void read_table(Elf *elf, const uint64_t *placed, Elf_Scn *table, const GElf_Shdr *header,
		       struct relocations *out)
{
	Elf_Scn *symbol_table = elf_getscn(elf, header->sh_link);
	Elf_Data *symbols = elf_getdata(symbol_table, NULL);
	Elf_Data *data = elf_getdata(table, NULL);
	bool has_addend = header->sh_type == SHT_RELA;
	size_t sections = 0;
	GElf_Shdr strings;
	GElf_Rela entry;
	GElf_Sym symbol;

	if (!gelf_getshdr(symbol_table, &strings) || elf_getshdrnum(elf, &sections) != 0)
		return;
	for (int i = 0; read_entry(data, i, has_addend, &entry); i++) {
		if (!gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			continue;
		const char *name = elf_strptr(elf, strings.sh_link, symbol.st_name);
		uint64_t base = symbol.st_shndx < sections ? placed[symbol.st_shndx] : 0;

		vec_add(out,
			{ entry.r_offset, (uint32_t)GELF_R_TYPE(entry.r_info), has_addend,
			  base + symbol.st_value + (uint64_t)entry.r_addend, name ? name : "" });
	}
}

void relocations_read(Elf *elf, const uint64_t *placed, Elf_Scn *section, struct relocations *out)
{
	for (Elf_Scn *table = NULL; (table = elf_nextscn(elf, table));) {
		GElf_Shdr header;

		if (gelf_getshdr(table, &header) && header.sh_info == elf_ndxscn(section) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			read_table(elf, placed, table, &header, out);
	}
	sort_by_key(out->at, out->len, sizeof(*out->at));
}

struct error *relocate_section(Elf *elf, const uint64_t *placed, Elf_Scn *section,
			       struct buf *bytes)
{
	const struct machine *machine = machines;
	struct relocations relocations = { 0 };
	GElf_Ehdr header = { 0 };

	gelf_getehdr(elf, &header);
	while (machine->number != header.e_machine) {
		if (++machine == machines + ARRAY_LEN(machines))
			return error_corrupt("the relocations of its machine are not supported");
	}
	bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;

	relocations_read(elf, placed, section, &relocations);
	vec_each(relocation, &relocations) {
		size_t size = relocation->type == machine->four_bytes	 ? 4
			      : relocation->type == machine->eight_bytes ? 8
									 : 0;
		struct cursor place = cursor_from(cursor_of(bytes), relocation->offset);
		uint64_t old = cursor_fixed(&place, size, big_endian);
		uint64_t value = relocation->target + (relocation->has_addend ? 0 : old);

		for (size_t i = 0; i < size && !place.overrun; i++, value >>= 8)
			bytes->data[relocation->offset + (big_endian ? size - 1 - i : i)] =
				(uint8_t)value;
	}
	vec_release(&relocations);
	return NULL;
}
