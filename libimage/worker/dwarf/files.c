#include "libimage/worker/dwarf/files.h"

#include <dwarf.h>

#include "libbase/text/text.h"
#include "libimage/elf/describe.h"

#define ID_TEXT (2 * LONGEST_BUILD_ID + 1)

static struct error *read_sections(struct elf_file *file, const char *suffix, struct dwarf *out)
{
	const struct {
		const char *name;
		struct cursor *bytes;
	} sections[] = {
		{ "info", &out->info },		{ "abbrev", &out->abbrev },
		{ "str", &out->str },		{ "str_offsets", &out->str_offsets },
		{ "rnglists", &out->rnglists }, { "line", &out->line },
		{ "line_str", &out->line_str }, { "addr", &out->addr },
		{ "ranges", &out->ranges },
	};

	*out = (struct dwarf){ .big_endian = file->big_endian };
	for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
		scoped(free_pointer) char *name = eformat(".debug_%s%s", sections[i].name, suffix);

		TRY(error_wrap(
			elf_file_read(file, elf_file_section(file->elf, name), sections[i].bytes),
			"cannot read %s", name));
	}
	return NULL;
}

static struct elf_file *dwarf_file_of(struct image *image)
{
	return elf_file_section(image->debug.elf, ".debug_line") || !image->code.elf ? &image->debug
										     : &image->code;
}

struct error *debug_info_open(struct image *image)
{
	struct debug_info info = { .file = dwarf_file_of(image), .lowest = UINT64_MAX };
	GElf_Shdr header;

	if (image->debug_info)
		return NULL;
	if (!info.file->elf)
		return error_corrupt("no file is open");
	TRY(read_sections(info.file, "", &info.dwarf));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(info.file->elf, section));) {
		if (elf_file_header(info.file, section, &header) &&
		    (header.sh_flags & SHF_EXECINSTR))
			info.lowest = MIN(info.lowest, header.sh_addr);
	}
	image->debug_info = ecalloc(1, sizeof(info));
	*image->debug_info = info;
	dwarf_list_units(&image->debug_info->dwarf);
	return NULL;
}

/* Returns the path of the shared dwz file, and sets `id`. In that file itself, the path is
 * empty. */
static const char *shared_link(struct elf_file *file, char id[ID_TEXT])
{
	struct cursor gnu = elf_file_contents(file, ".gnu_debugaltlink");
	struct cursor c = gnu.len ? gnu : cursor_from(elf_file_contents(file, ".debug_sup"), 3);
	const char *path = cursor_string(&c);
	struct cursor bytes = cursor_part(&c, gnu.len ? cursor_left(&c) : cursor_varint(&c));

	text_hex(bytes.data, MIN(bytes.len, LONGEST_BUILD_ID), id);
	return path;
}

static void put_want(struct buf *reply, enum supplement kind, const char *id, const char *path,
		     const char *directory)
{
	buf_varint(reply, kind);
	buf_string(reply, id);
	buf_string(reply, path);
	buf_string(reply, directory);
}

void debug_info_want_shared(struct image *image, struct buf *reply)
{
	char id[ID_TEXT];
	const char *path = shared_link(dwarf_file_of(image), id);

	if (*path && !(image->debug_info && image->debug_info->dwarf.shared))
		put_want(reply, SUPPLEMENT_SHARED, id, path, "");
}

void debug_info_want_split(const struct entry *root, struct buf *reply)
{
	if (!entry_has(root, AT_DWO_NAME) || root->unit->split)
		return;
	scoped(free_pointer) char *id = eformat("%016" PRIx64, root->unit->split_id);

	put_want(reply, SUPPLEMENT_SPLIT, id, entry_text(root, AT_DWO_NAME),
		 entry_text(root, AT_COMP_DIR));
}

static struct error *supply_shared(struct debug_info *info, struct elf_file *file)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(free_pointer) struct dwarf *dwarf = ecalloc(1, sizeof(*dwarf));
	char wanted[ID_TEXT];
	char own[ID_TEXT];

	shared_link(info->file, wanted);
	bool is_shared = !*shared_link(file, own);

	elf_file_describe(file, &facts);
	if (!*wanted || !(streq(wanted, facts.build_id) || (is_shared && streq(wanted, own))))
		return error_corrupt("its build id differs");
	TRY(read_sections(file, "", dwarf));
	dwarf_list_units(dwarf);
	info->dwarf.shared = TAKE(dwarf);
	return NULL;
}

/* Joins the split units in `sections` to their skeletons, or just to `only` if that is not NULL. */
static bool join(struct debug_info *info, const struct dwarf *sections, struct unit *only)
{
	struct dwarf *dwarf = ecalloc(1, sizeof(*dwarf));
	struct unit *end = only ? only + 1 : info->dwarf.units.at + info->dwarf.units.len;
	bool joined = false;
	struct entry root;
	struct cursor c;

	*dwarf = *sections;
	dwarf_list_units(dwarf);
	vec_each(unit, &dwarf->units) {
		if (!unit_open(unit, &c, &root) || !unit->split_id)
			continue;
		for (struct unit *skeleton = only ? only : info->dwarf.units.at; skeleton < end;
		     skeleton++) {
			if (skeleton->split_id == unit->split_id && !skeleton->split) {
				skeleton->split = unit;
				unit->skeleton = skeleton;
				joined = true;
				break;
			}
		}
	}
	return joined;
}

/* The .debug_cu_index of a .dwp package: a hash table from unit ids to rows. A row has the offset
 * and size of the unit's part of each section. */
struct package {
	struct cursor ids, rows, kinds, offsets, sizes;
	uint64_t columns, slots;
	bool big_endian, is_standard;
};

static uint64_t table_entry(const struct package *package, struct cursor table, uint64_t index,
			    size_t size)
{
	cursor_take(&table, index * size);
	return cursor_fixed(&table, size, package->big_endian);
}

static bool package_open(struct package *package, struct cursor c)
{
	package->is_standard = table_entry(package, c, 0, 2) == 5;
	package->columns = table_entry(package, c, 1, 4);
	package->slots = table_entry(package, c, 3, 4);
	uint64_t table_size = table_entry(package, c, 2, 4) * package->columns * 4;

	cursor_take(&c, 16);
	package->ids = cursor_part(&c, package->slots * 8);
	package->rows = cursor_part(&c, package->slots * 4);
	package->kinds = cursor_part(&c, package->columns * 4);
	package->offsets = cursor_part(&c, table_size);
	package->sizes = cursor_part(&c, table_size);
	return !c.overrun;
}

/* Rows count from 1. */
static uint64_t package_row(const struct package *package, uint64_t id)
{
	uint64_t mask = package->slots - 1;

	for (uint64_t tries = 0, at = id & mask; tries < package->slots; tries++) {
		uint64_t row = table_entry(package, package->rows, at, 4);

		if (!row || table_entry(package, package->ids, at, 8) == id)
			return row;
		at = (at + (id >> 32 | 1)) & mask;
	}
	return 0;
}

static struct dwarf package_share(const struct package *package, uint64_t row, struct dwarf dwarf)
{
	for (uint64_t column = 0; column < package->columns; column++) {
		uint64_t kind = table_entry(package, package->kinds, column, 4);
		uint64_t at = (row - 1) * package->columns + column;
		struct cursor *section = kind == DW_SECT_INFO	       ? &dwarf.info
					 : kind == DW_SECT_ABBREV      ? &dwarf.abbrev
					 : kind == DW_SECT_STR_OFFSETS ? &dwarf.str_offsets
					 : kind == DW_SECT_RNGLISTS && package->is_standard
						 ? &dwarf.rnglists
						 : NULL;

		if (section) {
			cursor_take(section, table_entry(package, package->offsets, at, 4));
			*section =
				cursor_part(section, table_entry(package, package->sizes, at, 4));
		}
	}
	return dwarf;
}

static struct error *supply_split(struct debug_info *info, struct elf_file *file)
{
	struct package package = { .big_endian = file->big_endian };
	struct dwarf sections;
	bool joined = false;

	TRY(read_sections(file, ".dwo", &sections));
	if (package_open(&package, elf_file_contents(file, ".debug_cu_index"))) {
		vec_each(unit, &info->dwarf.units) {
			uint64_t row = unit->split_id ? package_row(&package, unit->split_id) : 0;

			if (row) {
				struct dwarf share = package_share(&package, row, sections);

				joined |= join(info, &share, unit);
			}
		}
	} else {
		/* Each type unit may have a section of its own, with the same name. */
		for (Elf_Scn *section = NULL;
		     (section = elf_file_next_section(file->elf, section, ".debug_info.dwo"));) {
			if (!failed(elf_file_read(file, section, &sections.info)))
				joined |= join(info, &sections, NULL);
		}
	}
	return joined ? NULL : error_corrupt("it belongs to another build");
}

struct error *debug_info_supply(struct debug_info *info, enum supplement kind, int fd)
{
	scoped(elf_file_close) struct elf_file file = { 0 };

	TRY(elf_file_open(&file, fd));
	TRY(kind == SUPPLEMENT_SHARED ? supply_shared(info, &file) : supply_split(info, &file));
	file = (struct elf_file){ 0 }; /* its bytes stay in use */
	return NULL;
}
