#include "libimage/worker/symbols.h"

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "libbase/text.h"
#include "libimage/image.h"
#include "libimage/worker/stubs.h"

/* Back-references let a short name stand for an enormous one. */
#define LONGEST_DEMANGLED 65536

struct reader {
	struct candidates candidates;
	struct texts names; /* those that are not in a file as they stand */
	bool complete;	    /* every function is listed, so one without a size ends at the next */
};

static bool is_code(const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	/* Arm marks code and data within a function with $x and $d. */
	if (type == STT_NOTYPE)
		return name[0] != '$' && !text_after(name, ".L");
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static enum binding binding_of(const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE && !symbol->st_size)
		return BINDING_MARKER;
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
		return BINDING_LOCAL;
	return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? BINDING_WEAK : BINDING_GLOBAL;
}

static void read_table(struct reader *reader, Elf *elf, Elf_Scn *table, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr home = { 0 };
	size_t home_index = SHN_UNDEF;
	GElf_Sym symbol;

	vec_reserve(&reader->candidates,
		    reader->candidates.len + (data ? data->d_size / sizeof(symbol) : 0));
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
			continue;
		if (symbol.st_shndx != home_index &&
		    !gelf_getshdr(elf_getscn(elf, home_index = symbol.st_shndx), &home))
			home.sh_flags = 0;
		if (!(home.sh_flags & SHF_EXECINSTR))
			continue;
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (!name || !*name || !is_code(&symbol, name) ||
		    symbol.st_value - home.sh_addr >= home.sh_size ||
		    (!symbol.st_size && !reader->complete))
			continue;
		const char *version = header->sh_type == SHT_SYMTAB ? strstr(name, "@@") : NULL;

		if (version)
			name = *vec_add(&reader->names, estrndup(name, (size_t)(version - name)));
		vec_add(&reader->candidates,
			{ symbol.st_value, symbol.st_size, home.sh_addr + home.sh_size, name,
			  binding_of(&symbol) });
	}
}

static void read_tables(struct reader *reader, Elf *elf)
{
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_table(reader, elf, section, &header);
	}
}

/* A program in assembly may have no local functions to show that its table was not thinned. */
static bool is_complete(const struct elf_file *file)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };

	if (!file->elf)
		return false;
	elf_file_describe(file, &facts);
	return (facts.flags & IMAGE_ALL_SYMBOLS) || (elf_file_section(file->elf, ".symtab") &&
						     !elf_file_section(file->elf, ".eh_frame"));
}

const struct symtab *symbols_of(struct image *image)
{
	struct reader reader = { 0 };

	if (image->symbols.symbols.len)
		return &image->symbols;
	reader.complete = is_complete(&image->code) || is_complete(&image->debug);
	read_tables(&reader, image->code.elf);
	read_tables(&reader, image->debug.elf);
	stubs_add(image, &reader.candidates, &reader.names);
	candidates_settle(&reader.candidates, &image->symbols);
	texts_release(&reader.names);
	return &image->symbols;
}

char *symbol_demangle(const char *name)
{
	if (!name_is_mangled(name))
		return NULL;
	size_t len = strcspn(name, "@");
	scoped(free_pointer) char *bare = estrndup(name, len);
	scoped(free_pointer) char *readable =
		cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);

	if (!readable || strlen(readable) > LONGEST_DEMANGLED)
		return NULL;
	return eformat("%s%s", readable, name + len);
}
