#include "libimage/worker/bounds.h"

#include <dwarf.h>

#include "libimage/naming.h"

struct frames {
	struct cursor bytes;
	uint64_t address;
	size_t word;
	bool big_endian;
};

/* The number as it stands, whatever it is relative to. */
static uint64_t read_encoded(const struct frames *frames, struct cursor *c, unsigned encoding)
{
	unsigned format = encoding & 7;
	bool is_signed = encoding & DW_EH_PE_signed;

	if (format == DW_EH_PE_uleb128)
		return is_signed ? cursor_signed(c) : cursor_varint(c);
	c->overrun |= format > DW_EH_PE_udata8;
	size_t size = format == DW_EH_PE_absptr ? frames->word : (size_t)1 << ((format - 1) & 3);
	uint64_t value = cursor_fixed(c, size, frames->big_endian);
	uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;

	return (value ^ sign) - sign;
}

/* How the entries that share the common one at `offset` spell their addresses. */
static unsigned encoding_of(const struct frames *frames, uint64_t offset)
{
	struct cursor c = cursor_from(frames->bytes, offset + 8);
	uint8_t version = cursor_byte(&c);
	const char *letters = cursor_string(&c);

	cursor_take(&c, version >= 4 ? 2 : 0);
	cursor_varint(&c); /* two alignments, the return column, and the size of what follows */
	cursor_varint(&c);
	(void)(version == 1 ? cursor_byte(&c) : cursor_varint(&c));
	cursor_varint(&c);
	for (const char *letter = letters; *letters == 'z' && *letter && !c.overrun; letter++) {
		unsigned encoding = strchr("LPR", *letter) ? cursor_byte(&c) : 0;

		if (*letter == 'R')
			return encoding;
		if (*letter == 'P')
			read_encoded(frames, &c, encoding);
	}
	return c.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

void bounds_read(struct elf_file *file, struct symtab *out)
{
	struct candidates found = { 0 };
	GElf_Shdr header;

	if (!gelf_getshdr(elf_file_section(file->elf, ".eh_frame"), &header))
		return;
	struct frames frames = { elf_file_contents(file, ".eh_frame"), header.sh_addr,
				 gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4, file->big_endian };

	for (struct cursor c = frames.bytes; cursor_left(&c);) {
		size_t body = c.at + 4;
		struct cursor entry = cursor_part(&c, cursor_fixed(&c, 4, frames.big_endian));
		uint64_t common = cursor_fixed(&entry, 4, frames.big_endian);

		if (!common)
			continue;
		unsigned encoding = encoding_of(&frames, body - common);
		unsigned base = encoding & 0xf0;
		uint64_t start = read_encoded(&frames, &entry, encoding);
		uint64_t size = read_encoded(&frames, &entry, encoding);

		if (base == DW_EH_PE_pcrel)
			start += frames.address + body + 4;
		if (!entry.overrun && (!base || base == DW_EH_PE_pcrel))
			vec_add(&found, { .start = start, .size = size, .name = "" });
	}
	candidates_settle(&found, out);
}
