#include "libimage/elf/sections.h"

#include "libbase/cursor.h"
#include "libimage/facts.h"

#define LARGEST (32 << 20) /* the file is copied */

static const char names[] = "\0.text\0.data\0.dynstr\0.dynsym\0.shstrtab";

enum {
	TEXT = 1,
	DATA = TEXT + sizeof(".text"),
	STRINGS = DATA + sizeof(".data"),
	SYMBOLS = STRINGS + sizeof(".dynstr"),
	NAMES = SYMBOLS + sizeof(".dynsym"),
};

struct restoration {
	Elf *elf;
	struct cursor file;
	size_t word;
	VEC(GElf_Shdr) sections;
	size_t loaded; /* after the empty first one, the sections up to this are segments */
	GElf_Phdr dynamic;
};

/* Returns the number of the section that holds an address, or 0. */
static size_t section_at(const struct restoration *r, uint64_t address)
{
	size_t number = r->loaded;

	while (number && address - r->sections.at[number].sh_addr >= r->sections.at[number].sh_size)
		number--;
	return number;
}

/* Returns the file, at the place that an entry of the dynamic section points to. */
static struct cursor bytes_at(const struct restoration *r, uint64_t address)
{
	const GElf_Shdr *home = &r->sections.at[section_at(r, address)];

	return address && home->sh_size
		       ? cursor_from(r->file, home->sh_offset + (address - home->sh_addr))
		       : cursor_over(NULL, 0);
}

static uint64_t dynamic_value(const struct restoration *r, uint64_t wanted)
{
	struct cursor all = cursor_from(r->file, r->dynamic.p_offset);
	struct cursor c = cursor_part(&all, r->dynamic.p_filesz);

	for (uint64_t tag; (tag = cursor_fixed(&c, r->word, false));) {
		uint64_t value = cursor_fixed(&c, r->word, false);

		if (tag == wanted)
			return value;
	}
	return 0;
}

/* Only the hash tables tell how many symbols there are. */
static uint64_t count_symbols(const struct restoration *r)
{
	struct cursor c = bytes_at(r, dynamic_value(r, DT_HASH));

	if (cursor_le32(&c))
		return cursor_le32(&c);
	c = bytes_at(r, dynamic_value(r, DT_GNU_HASH));
	uint64_t buckets = cursor_le32(&c);
	uint64_t first = cursor_le32(&c);
	uint64_t filter = cursor_le32(&c);
	uint64_t last = 0;

	cursor_take(&c, 4 + filter * r->word);
	for (; buckets && !c.overrun; buckets--) {
		uint64_t chain = cursor_le32(&c);

		last = MAX(last, chain);
	}
	if (last < first)
		return first;
	cursor_take(&c, (last - first) * 4);
	while (!(cursor_le32(&c) & 1) && !c.overrun)
		last++;
	return c.overrun ? 0 : last + 1;
}

static void add_segments(struct restoration *r)
{
	GElf_Phdr segment;

	vec_add(&r->sections, { 0 });
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(r->elf, i, &segment); i++) {
		bool is_code = segment.p_flags & PF_X;

		if (segment.p_type == PT_DYNAMIC)
			r->dynamic = segment;
		if (segment.p_type == PT_LOAD && segment.p_offset < r->file.len)
			vec_add(&r->sections, { is_code ? TEXT : DATA, SHT_PROGBITS,
						SHF_ALLOC | (is_code ? SHF_EXECINSTR : 0U),
						segment.p_vaddr, segment.p_offset,
						.sh_size = MIN(segment.p_filesz,
							       r->file.len - segment.p_offset) });
	}
	r->loaded = r->sections.len - 1;
}

static void put_number(uint8_t *to, uint64_t number, size_t size)
{
	memcpy(to, &(uint64_t){ htole64(number) }, size);
}

/* Each symbol names its section by the old number, so that is changed in `copy`. */
static void add_symbols(struct restoration *r, struct buf *copy)
{
	bool is_wide = r->word == 8;
	size_t size = is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	struct cursor strings = bytes_at(r, dynamic_value(r, DT_STRTAB));
	struct cursor symbols = bytes_at(r, dynamic_value(r, DT_SYMTAB));
	uint64_t count = MIN(count_symbols(r), cursor_left(&symbols) / size);

	for (uint64_t at = symbols.at; at < symbols.at + count * size; at += size) {
		struct cursor value = cursor_from(r->file, at + r->word);
		size_t section_at_byte = at + (is_wide ? offsetof(Elf64_Sym, st_shndx)
						       : offsetof(Elf32_Sym, st_shndx));
		struct cursor old = cursor_from(r->file, section_at_byte);

		if (cursor_fixed(&old, 2, false) - 1 < SHN_LORESERVE - 1)
			put_number(copy->data + section_at_byte,
				   section_at(r, cursor_fixed(&value, r->word, false)) ?: r->loaded,
				   2);
	}
	vec_add(&r->sections,
		{ STRINGS, SHT_STRTAB, .sh_offset = strings.at,
		  .sh_size = MIN(dynamic_value(r, DT_STRSZ), cursor_left(&strings)) });
	vec_add(&r->sections, { SYMBOLS, SHT_DYNSYM, .sh_offset = symbols.at, count * size,
				(uint32_t)r->loaded + 1, .sh_entsize = size });
}

static void put_headers(const struct restoration *r, struct buf *out)
{
	size_t word = r->word;

	while (out->len % word)
		buf_byte(out, 0);
	size_t start = out->len;

	vec_each(s, &r->sections) {
		const uint64_t fields[][2] = { { s->sh_name, 4 },
					       { s->sh_type, 4 },
					       { s->sh_flags, word },
					       { s->sh_addr, word },
					       { s->sh_offset, word },
					       { s->sh_size, word },
					       { s->sh_link, 4 },
					       { 0, 4 },
					       { 0, word },
					       { s->sh_entsize, word } };

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			buf_put(out, &(uint64_t){ htole64(fields[i][0]) }, fields[i][1]);
	}
	/* The file's header ends with the size, the count and the names of the sections. */
	uint8_t *end = out->data + (word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr));

	put_number(out->data + offsetof(Elf32_Ehdr, e_entry) + 2 * word, start, word);
	put_number(end - 6, (out->len - start) / r->sections.len, 2);
	put_number(end - 4, r->sections.len, 2);
	put_number(end - 2, r->sections.len - 1, 2);
}

bool sections_restore(Elf *elf, struct buf *out)
{
	size_t size = 0;
	size_t count = 0;
	const char *bytes = elf_rawfile(elf, &size);
	struct restoration r = { elf, cursor_over(bytes, size),
				 .word = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4 };
	GElf_Ehdr header;

	elf_getshdrnum(elf, &count);
	if (count || !bytes || size > LARGEST || !gelf_getehdr(elf, &header) || header.e_shnum ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	add_segments(&r);
	if (r.loaded) {
		buf_room(out, size + sizeof(names) + (r.sections.len + 4) * sizeof(GElf_Shdr));
		buf_put(out, bytes, size);
		add_symbols(&r, out);
		vec_add(&r.sections, { NAMES, SHT_STRTAB, .sh_offset = size, sizeof(names) });
		buf_put(out, names, sizeof(names));
		put_headers(&r, out);
	}
	vec_release(&r.sections);
	return out->len;
}
