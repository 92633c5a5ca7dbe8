#include "libimage/elf/symbols.h"

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "libbase/intmap.h"
#include "libbase/text/text.h"
#include "libimage/elf/describe.h"
#include "libimage/elf/go.h"
#include "libimage/elf/stubs.h"
#include "libimage/naming.h"

/* Back-references let a short name stand for an enormous one. */
#define LONGEST_DEMANGLED 65536
/* libiberty takes about 100 bytes of stack for each byte of a name. */
#define LONGEST_MANGLED 24576

/* A static function, and the source file of its unit. */
struct local {
	uint64_t start;
	const char *file;
};

struct reader {
	struct candidates candidates;
	struct texts names; /* owns the names that were rewritten or generated */
	bool complete;	    /* every function is listed, so one without a size ends at the next */
	VEC(struct local) locals;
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

/* Drops the default version (@@), and renames mold's stubs to NAME@plt, as for other linkers. */
static const char *usual_spelling(struct reader *reader, const char *name)
{
	for (const char *mark = name; (mark = strpbrk(mark, "@$")); mark++) {
		bool is_stub = streq(mark, "$plt") || streq(mark, "$pltgot");

		if (is_stub || text_after(mark, "@@"))
			return *vec_add(&reader->names, eformat("%.*s%s", (int)(mark - name), name,
								is_stub ? "@plt" : ""));
	}
	return name;
}

static void read_table(struct reader *reader, const struct elf_file *file, Elf_Scn *table,
		       const GElf_Shdr *header)
{
	Elf *elf = file->elf;
	bool is_relocatable = elf_file_is_relocatable(file);
	GElf_Ehdr top;
	bool is_arm = gelf_getehdr(elf, &top) && top.e_machine == EM_ARM;
	const char *unit = NULL;
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr home = { 0 };
	size_t home_index = SHN_UNDEF;
	GElf_Sym symbol;

	vec_reserve(&reader->candidates,
		    reader->candidates.len + (data ? data->d_size / sizeof(symbol) : 0));
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			unit = elf_strptr(elf, header->sh_link, symbol.st_name);
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
			continue;
		if (symbol.st_shndx != home_index &&
		    !elf_file_header(file, elf_getscn(elf, home_index = symbol.st_shndx), &home))
			home.sh_flags = 0;
		if (!(home.sh_flags & SHF_EXECINSTR))
			continue;
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		/* On 32-bit Arm, the lowest bit says that the function is Thumb code. */
		if (is_arm && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
			symbol.st_value &= ~UINT64_C(1);
		symbol.st_value += is_relocatable ? home.sh_addr : 0;
		if (reader->candidates.is_classic && reader->complete &&
		    GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
			symbol.st_size = 0;
		if (!name || !*name || !is_code(&symbol, name) ||
		    symbol.st_value - home.sh_addr >= home.sh_size ||
		    (!symbol.st_size && !reader->complete))
			continue;
		if (header->sh_type == SHT_SYMTAB)
			name = usual_spelling(reader, name);
		vec_add(&reader->candidates,
			{ symbol.st_value, symbol.st_size, home.sh_addr + home.sh_size, name,
			  binding_of(&symbol) });
		/* A hidden function that the linker made local is not from the preceding
		 * STT_FILE. */
		if (unit && *unit && binding_of(&symbol) == BINDING_LOCAL &&
		    GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT)
			vec_add(&reader->locals, { symbol.st_value, unit });
	}
}

static void read_tables(struct reader *reader, const struct elf_file *file)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_table(reader, file, section, &header);
	}
}

/* Whether .symtab lists every function. A program in assembly may have no local functions to show
 * that, so a .symtab without an .eh_frame also counts. */
static bool is_complete(const struct elf_file *file)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };

	if (!file->elf)
		return false;
	elf_file_describe(file, &facts);
	return (facts.flags & IMAGE_ALL_SYMBOLS) || (elf_file_section(file->elf, ".symtab") &&
						     !elf_file_section(file->elf, ".eh_frame"));
}

/* Adds the source file to the name of each static function whose name is not unique. */
static void tell_namesakes_apart(const struct reader *reader, struct symtab *table)
{
	scoped(free_pointer) uint64_t *hashes = ecalloc(table->symbols.len, sizeof(*hashes));
	scoped(free_pointer) const char **files = ecalloc(table->symbols.len, sizeof(*files));
	scoped(intmap_release) struct intmap repeated = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	struct symtab result = { 0 };
	SET(uint64_t) seen = { 0 };

	for (size_t i = 0; i < table->symbols.len; i++) {
		const char *name = symtab_name(table, &table->symbols.at[i]);
		size_t before = seen.len;

		hashes[i] = hash_bytes(name, symbol_name_length(name));
		if (set_intern(&seen, &hashes[i]) < before)
			intmap_put(&repeated, hashes[i], table);
	}
	set_release(&seen);
	if (!repeated.len)
		return;
	vec_each(local, &reader->locals) {
		const struct symbol *symbol = symtab_find(table, local->start);

		if (symbol && !files[symbol - table->symbols.at])
			files[symbol - table->symbols.at] = local->file;
	}
	for (size_t i = 0; i < table->symbols.len; i++) {
		const struct symbol *symbol = &table->symbols.at[i];
		const char *name = symtab_name(table, symbol);

		if (files[i] && intmap_get(&repeated, hashes[i])) {
			int len = (int)symbol_name_length(name);

			text.len = 0;
			buf_printf(&text, "%.*s" SYMBOL_FILE "%s%s", len, name, files[i],
				   name + len);
			name = buf_text(&text);
		}
		symtab_add(&result, symbol->start, symbol->size, name);
	}
	symtab_release(table);
	*table = result;
}

/* Reads what a stripped program may have instead of .symtab: MiniDebugInfo and Go's table. */
static void read_leftovers(struct reader *reader, struct image *image)
{
	struct cursor mini = elf_file_contents(&image->code, ".gnu_debugdata");
	struct go_table go;

	if (mini.len && !image->mini.elf)
		error_free(elf_file_inflate(&image->mini, mini));
	read_tables(reader, &image->mini);
	if (go_table_open(&go, &image->code))
		go_add_symbols(&go, &reader->candidates);
}

const struct symtab *symbols_of(struct image *image)
{
	struct reader reader = { .candidates.is_classic = image->is_classic };

	if (image->symbols.symbols.len)
		return &image->symbols;
	reader.complete = is_complete(&image->code) || is_complete(&image->debug);
	read_tables(&reader, &image->code);
	read_tables(&reader, &image->debug);
	if (!reader.complete)
		read_leftovers(&reader, image);
	if (!image->is_classic)
		stubs_add(image, &reader.candidates, &reader.names);
	candidates_settle(&reader.candidates, &image->symbols);
	if (reader.locals.len)
		tell_namesakes_apart(&reader, &image->symbols);
	texts_release(&reader.names);
	vec_release(&reader.locals);
	return &image->symbols;
}

/* libiberty gives up on a part of a name at Rust's first escape of a character beyond ASCII. */
static char *undo_rust_escapes(const char *name)
{
	static const char *const codes[] = { "$SP$@", "$BP$*", "$RF$&", "$LT$<",
					     "$GT$>", "$LP$(", "$RP$)", "$C$," };
	struct buf out = { 0 };

	for (const char *at = name; *at; at++) {
		char *end = NULL;
		unsigned long point = text_after(at, "$u") ? strtoul(at + 2, &end, 16) : 0;
		size_t code = 0;

		while (code < ARRAY_LEN(codes) &&
		       strncmp(at, codes[code], strlen(codes[code]) - 1) != 0)
			code++;
		if (point >= ' ' && point <= 0x10ffff && *end == '$') {
			text_put_character(&out, (uint32_t)point);
			at = end;
		} else if (code < ARRAY_LEN(codes)) {
			at += strlen(codes[code]) - 2;
			buf_byte(&out, (uint8_t)strchr(codes[code], 0)[-1]);
		} else if (text_after(at, "..")) {
			buf_printf(&out, "::");
			at++;
		} else {
			buf_byte(&out, (uint8_t)*at);
		}
	}
	return buf_text(&out);
}

#ifndef DMGL_NO_RECURSE_LIMIT /* the binutils of RHEL 8 have no such limit */
#define DMGL_NO_RECURSE_LIMIT 0
#endif

char *symbol_demangle(const char *name)
{
	size_t len = strcspn(name, "@");

	if (!name_is_mangled(name) || len > LONGEST_MANGLED)
		return NULL;
	scoped(free_pointer) char *bare = estrndup(name, len);
	scoped(free_pointer) char *readable =
		cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI |
					     (text_after(bare, "_Z") ? DMGL_NO_RECURSE_LIMIT : 0));

	if (!readable || strlen(readable) > LONGEST_DEMANGLED)
		return NULL;
	scoped(free_pointer) char *unescaped =
		strstr(bare, "17h") && strstr(readable, "$u") ? undo_rust_escapes(readable) : NULL;

	return eformat("%s%s", unescaped ?: readable, name + len);
}

static void visit_file(Elf *elf, symbol_fn *visit, void *context)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			visit(context, elf_strptr(elf, header.sh_link, symbol.st_name), &symbol);
	}
}

void image_each_symbol(const struct image *image, symbol_fn *visit, void *context)
{
	visit_file(image->code.elf, visit, context);
	visit_file(image->debug.elf, visit, context);
}
