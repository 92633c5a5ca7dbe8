#include "libimage/elf/placement.h"

#include "libbase/sort.h"
#include "libimage/elf/describe.h"
#include "libimage/naming.h"

/* A symbol of the running kernel, and the file's symbols that have the same name. */
struct anchor {
	char *name;
	uint64_t start, size;
	VEC(GElf_Sym) matches;
};

struct anchors {
	struct anchor *at;
	size_t len, cap;
	uint64_t text; /* the address of _text, or 0 */
};

static void anchors_release(struct anchors *anchors)
{
	vec_each(anchor, anchors) {
		free(anchor->name);
		vec_release(&anchor->matches);
	}
	vec_release(anchors);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct anchor *)left)->name, ((const struct anchor *)right)->name);
}

static void add_match(struct anchors *anchors, const char *name, const GElf_Sym *symbol)
{
	size_t at = FIRST_WHERE(i, anchors->len, strcmp(anchors->at[i].name, name) >= 0);

	for (; at < anchors->len && streq(anchors->at[at].name, name); at++)
		vec_add(&anchors->at[at].matches, *symbol);
}

static void find_anchors(Elf *elf, const struct symtab *known, struct anchors *out)
{
	Elf_Scn *table = elf_file_section(elf, ".symtab");
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr header;
	GElf_Shdr home;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &header))
		return;
	vec_each(entry, &known->symbols) {
		const char *text = symtab_name(known, entry);

		vec_add(out, { .name = estrndup(text, symbol_name_length(text)),
			       .start = entry->start,
			       .size = entry->size });
	}
	vec_sort(out, by_name);
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && streq(name, "_text"))
			out->text = symbol.st_value;
		if (name && symbol.st_shndx < SHN_LORESERVE &&
		    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) &&
		    (home.sh_flags & SHF_EXECINSTR))
			add_match(out, name, &symbol);
	}
}

/* Returns the only match in an unplaced section that could be the anchor, or NULL. */
static const GElf_Sym *only_match(const struct anchor *anchor, const uint64_t *placed,
				  uint64_t bias)
{
	const GElf_Sym *found = NULL;
	size_t count = 0;

	vec_each(match, &anchor->matches) {
		uint64_t base = placed[match->st_shndx];

		if (base && base + match->st_value == anchor->start + bias)
			return NULL;
		if (!base && (anchor->matches.len == 1 || match->st_size <= anchor->size)) {
			found = match;
			count++;
		}
	}
	return count == 1 ? found : NULL;
}

static void place_by_anchors(struct elf_file *file, const struct anchors *anchors, uint64_t bias,
			     size_t max_matches)
{
	vec_each(anchor, anchors) {
		const GElf_Sym *match = only_match(anchor, file->placed, bias);

		if (match && anchor->matches.len <= max_matches)
			file->placed[match->st_shndx] = anchor->start + bias - match->st_value;
	}
}

/* Sections without samples are placed far away, so that they cover no sampled address. */
static void place_sections(struct elf_file *file, const struct symtab *known, uint64_t bias)
{
	scoped(anchors_release) struct anchors anchors = { 0 };
	uint64_t unused = 5 * bias;
	size_t count = 0;
	size_t names = 0;
	GElf_Shdr header;

	if (!file->elf || elf_getshdrnum(file->elf, &count) != 0)
		return;
	elf_getshdrstrndx(file->elf, &names);
	file->placed = ecalloc(count + 1, sizeof(*file->placed));
	find_anchors(file->elf, known, &anchors);
	place_by_anchors(file, &anchors, bias, 1);
	for (size_t i = 1; i < count && gelf_getshdr(elf_getscn(file->elf, i), &header); i++) {
		const char *name = elf_strptr(file->elf, names, header.sh_name);

		if (name && streq(name, ".text") && !file->placed[i])
			file->placed[i] = bias;
		if (name && streq(name, ".init.text") && !file->placed[i])
			file->placed[i] = bias + MODULE_INIT_ADDRESS;
	}
	/* Placing one section may rule out a symbol of the same name in another, so repeat. */
	for (int round = 0; round < 3; round++)
		place_by_anchors(file, &anchors, bias, SIZE_MAX);
	for (size_t i = 1; i < count && gelf_getshdr(elf_getscn(file->elf, i), &header); i++) {
		if ((header.sh_flags & SHF_ALLOC) && !file->placed[i]) {
			file->placed[i] = unused;
			unused += header.sh_size + 1;
		}
	}
}

/* Offsets count from _stext on some architectures, so prefer a sampled symbol to _text. */
static uint64_t kernel_bias(Elf *elf, const struct symtab *known)
{
	scoped(anchors_release) struct anchors anchors = { 0 };

	find_anchors(elf, known, &anchors);
	vec_each(anchor, &anchors) {
		if (anchor->matches.len == 1)
			return anchor->matches.at->st_value - anchor->start;
	}
	return anchors.text;
}

struct error *placement_settle(struct image *image, struct symtab *known)
{
	const struct elf_file *file = image->debug.elf ? &image->debug : &image->code;
	scoped(image_facts_release) struct image_facts facts = { 0 };

	if (!file->elf || file->placed)
		return error_corrupt("no file is open");
	if (elf_file_is_relocatable(file)) {
		/* Code may lie below .text, and DWARF takes address 0 for code that was dropped. */
		image->bias = UINT64_C(1) << (gelf_getclass(file->elf) == ELFCLASS64 ? 40 : 29);
		place_sections(&image->code, known, image->bias);
		place_sections(&image->debug, known, image->bias);
		return NULL;
	}
	if (elf_file_section(file->elf, ".symtab")) {
		image->bias = kernel_bias(file->elf, known);
		return image->bias ? NULL : error_corrupt("it has no symbol _text");
	}
	elf_file_describe(file, &facts);
	if (facts.segments.len != 1 || facts.segments.at->address)
		return error_corrupt("it was stripped of its symbols");
	image->symbols = *known;
	*known = (struct symtab){ 0 };
	return NULL;
}
