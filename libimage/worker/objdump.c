#include "libimage/worker/objdump.h"

#include <bfd.h>

#include "libimage/elf/linkage.h"
#include "libimage/elf/symbols.h"
#include "libimage/naming.h"

#define LARGEST_EXCERPT (16 << 20)

static void add_variable(void *context, const char *name, const GElf_Sym *symbol)
{
	if (name && *name && GELF_ST_TYPE(symbol->st_info) == STT_OBJECT &&
	    symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE)
		vec_add((struct candidates *)context,
			{ symbol->st_value, 0, symbol->st_value + UINT32_MAX, name,
			  BINDING_GLOBAL });
}

void objdump_put_address(struct image *image, uint64_t address, struct buf *out)
{
	const struct symtab *tables[] = { symbols_of(image), linkage_slots(image), &image->labels };
	struct candidates variables = { 0 };

	if (!image->labels.symbols.len && !image->bias) {
		image_each_symbol(image, add_variable, &variables);
		candidates_settle(&variables, &image->labels);
	}
	buf_printf(out, "%" PRIx64, address);
	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		const struct symbol *symbol = symtab_find(tables[i], address + image->bias);

		if (!symbol)
			continue;
		const char *name = symtab_name(tables[i], symbol);

		buf_printf(out, " <%.*s", (int)symbol_name_length(name), name);
		if (address + image->bias != symbol->start)
			buf_printf(out, "+0x%" PRIx64, address + image->bias - symbol->start);
		buf_byte(out, '>');
		return;
	}
}

struct error *objdump_excerpt(struct image *image, uint64_t address, uint64_t size,
			      struct buf *reply)
{
	struct elf_file *file = &image->code;
	bfd *abfd = linkage_bfd(image);
	GElf_Shdr home = { 0 };
	GElf_Shdr header = { 0 };
	size_t names = 0;

	if (!file->elf)
		return error_corrupt("no file is open");
	address += image->bias;
	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (elf_file_header(file, section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    address - header.sh_addr < header.sh_size)
			home = header;
	}
	if (!elf_file_header(file, elf_file_section(file->elf, ".text"), &header))
		header.sh_addr = 0;
	const char *name = elf_strptr(file->elf, names, home.sh_name);
	uint64_t into = address - home.sh_addr;
	struct cursor bytes = cursor_from(elf_file_bytes(file), home.sh_offset + into);

	buf_string(reply, abfd ? bfd_get_target(abfd) : "elf");
	buf_string(reply, name && *name ? name : ".text");
	buf_varint(reply, (home.sh_size ? home.sh_addr + home.sh_size : address) - image->bias);
	buf_varint(reply, header.sh_addr);
	buf_byte(reply, gelf_getclass(file->elf) == ELFCLASS64);
	buf_byte(reply, file->big_endian);
	size = home.sh_size ? MIN(MIN(size, LARGEST_EXCERPT), home.sh_size - into) : 0;
	bytes = cursor_part(&bytes, MIN(size, cursor_left(&bytes)));
	buf_put(reply, bytes.data, bytes.len);
	return NULL;
}
