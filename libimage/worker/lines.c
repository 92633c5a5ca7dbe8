#include "libimage/worker/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "libbase/text.h"
#include "libimage/image.h"
#include "libimage/worker/linetable.h"

#define DEEPEST_SCOPE 1000

/* All wanted addresses are answered in one pass over each unit that holds any of them. */
struct finder {
	const uint64_t *addresses;
	size_t count;
	uint32_t *call_sites; /* for each address, its innermost inlined call, as in source_line */
	uint32_t *answers;
	uint64_t lowest; /* where code begins */
	struct line_sections sections;

	struct strpool strings;
	SET(struct source_file) files;
	SET(struct source_line) lines;

	/* The unit in hand. */
	struct line_table table;
	const char *compile_dir;
	uint32_t *unit_files; /* by its numbers: the place in `files` plus one, once it is needed */
};

static size_t first_at_or_after(const struct finder *finder, uint64_t address)
{
	size_t low = 0;

	for (size_t high = finder->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (finder->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Gives the entry's number, or `call_site` itself if the unit has no such file. */
static uint32_t add_line(struct finder *finder, uint64_t file, uint32_t line, uint32_t call_site)
{
	if (file >= finder->table.files.len || !finder->table.files.at[file].name)
		return call_site;
	if (!finder->unit_files[file]) {
		const struct line_file *entry = &finder->table.files.at[file];
		scoped(free_pointer) char *path =
			line_table_path(&finder->table, entry, finder->compile_dir);
		char md5[MD5_TEXT] = "";

		if (entry->md5)
			text_hex(entry->md5, MD5_TEXT / 2, md5);
		/* An assembler writes zeroes for a file whose checksum it was not given. */
		if (!md5[strspn(md5, "0")])
			*md5 = 0;
		struct source_file added = { .path = strpool_add(&finder->strings, path) };

		added.md5 = strpool_add(&finder->strings, md5);
		finder->unit_files[file] = set_intern(&finder->files, &added) + 1;
	}
	struct source_line added = { finder->unit_files[file] - 1, line, call_site };

	return set_intern(&finder->lines, &added) + 1;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t absent)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : absent;
}

enum visit {
	ONLY_LOOK,
	ENTER_FUNCTION,
	ENTER_INLINED
};

/* Tells whether the scope holds any unanswered address, and notes for those that they are in it. */
static bool visit(struct finder *finder, Dwarf_Die *die, enum visit how, uint32_t *call_site)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	bool holds = false;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		if (start < finder->lowest)
			continue;
		for (size_t i = first_at_or_after(finder, start);
		     i < finder->count && finder->addresses[i] < end; i++) {
			if (finder->answers[i])
				continue;
			if (how == ONLY_LOOK)
				return true;
			if (!holds && how == ENTER_INLINED)
				*call_site = add_line(
					finder, number_of(die, DW_AT_call_file, UINT64_MAX),
					(uint32_t)number_of(die, DW_AT_call_line, 0), *call_site);
			holds = true;
			finder->call_sites[i] = *call_site;
		}
	}
	return holds;
}

static void walk_scopes(struct finder *finder, Dwarf_Die *parent, uint32_t call_site,
			unsigned depth)
{
	Dwarf_Die die;

	if (depth > DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
		return;
	do {
		uint32_t inner = call_site;

		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			if (visit(finder, &die, ENTER_INLINED, &inner))
				walk_scopes(finder, &die, inner, depth + 1);
			break;
		case DW_TAG_subprogram:
			/* Even one that holds nothing: a lambda's code may be described within it.
			 */
			inner = 0;
			visit(finder, &die, ENTER_FUNCTION, &inner);
			/* fall through */
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
			walk_scopes(finder, &die, inner, depth + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void found_range(void *context, uint64_t start, uint64_t end, uint64_t file, uint32_t line)
{
	struct finder *finder = context;

	for (size_t i = first_at_or_after(finder, start);
	     i < finder->count && finder->addresses[i] < end; i++) {
		if (!finder->answers[i])
			finder->answers[i] = add_line(finder, file, line, finder->call_sites[i]);
	}
}

static void search_unit(struct finder *finder, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	if (line_table_open(&finder->table, &finder->sections,
			    number_of(unit, DW_AT_stmt_list, UINT64_MAX))) {
		finder->compile_dir =
			dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
		finder->unit_files = ecalloc(finder->table.files.len, sizeof(uint32_t));
		walk_scopes(finder, unit, 0, 0);
		line_table_run(&finder->table, finder->lowest, found_range, finder);
		free(TAKE(finder->unit_files));
	}
	line_table_release(&finder->table);
}

/* libdw has inflated the section by now. */
static struct cursor section_bytes(Elf *elf, const char *name)
{
	scoped(free_pointer) char *old_style = eformat(".z%s", name + 1);
	Elf_Scn *section = elf_file_section(elf, name);
	const Elf_Data *data =
		elf_getdata(section ? section : elf_file_section(elf, old_style), NULL);

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* After libdw has inflated what it can. */
static bool uses_zstd(Elf *elf)
{
	Elf_Scn *section = elf ? elf_file_section(elf, ".debug_info") : NULL;
	GElf_Chdr header;

	return section && gelf_getchdr(section, &header) && header.ch_type != ELFCOMPRESS_ZLIB;
}

static uint64_t lowest_code(Elf *elf)
{
	uint64_t lowest = UINT64_MAX;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			lowest = MIN(lowest, header.sh_addr);
	}
	return lowest;
}

static void encode(const struct finder *finder, struct buf *reply)
{
	strpool_encode(&finder->strings, reply);
	buf_varint(reply, finder->files.len);
	vec_each(file, &finder->files) {
		buf_varint(reply, file->path);
		buf_varint(reply, file->md5);
	}
	buf_varint(reply, finder->lines.len);
	vec_each(line, &finder->lines) {
		buf_varint(reply, line->file);
		buf_varint(reply, MIN(line->line, UINT32_MAX - 1));
		buf_varint(reply, line->call_site);
	}
	for (size_t i = 0; i < finder->count; i++)
		buf_varint(reply, finder->answers[i]);
}

struct error *lines_find(struct image *image, const uint64_t *addresses, size_t count,
			 struct buf *reply)
{
	Elf *elf = image->debug.elf ? image->debug.elf : image->code.elf;
	Dwarf_Die unit;

	if (elf && !image->dwarf)
		image->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (uses_zstd(elf))
		return error_corrupt(
			"its debug information is compressed with zstd, which this libdw cannot read; link with --compress-debug-sections=zlib");
	if (!image->dwarf)
		return error_corrupt("its debug information cannot be read (%s)", dwarf_errmsg(-1));
	struct finder finder = {
		.addresses = addresses,
		.count = count,
		.call_sites = ecalloc(count, sizeof(uint32_t)),
		.answers = ecalloc(count, sizeof(uint32_t)),
		.lowest = lowest_code(elf),
		.sections = { section_bytes(elf, ".debug_line"),
			      section_bytes(elf, ".debug_line_str"),
			      section_bytes(elf, ".debug_str"),
			      elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB },
	};

	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(image->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
		if (unit.addr && visit(&finder, &unit, ONLY_LOOK, NULL))
			search_unit(&finder, &unit);
	}
	encode(&finder, reply);
	free(finder.call_sites);
	free(finder.answers);
	strpool_release(&finder.strings);
	set_release(&finder.files);
	set_release(&finder.lines);
	return NULL;
}

void lines_close(struct image *image)
{
	dwarf_end(TAKE(image->dwarf));
}
