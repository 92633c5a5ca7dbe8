#include "libimage/worker/dwarf/lines.h"

#include <dwarf.h>

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/elf/go.h"
#include "libimage/elf/symbols.h"
#include "libimage/image.h"
#include "libimage/worker/dwarf/files.h"
#include "libimage/worker/dwarf/linetable.h"
#include "libimage/worker/dwarf/ranges.h"

#define DEEPEST_SCOPE 1000
#define DEEPEST_GO_INLINING 100
#define LONGEST_ORIGIN_CHAIN 8

/* The inlined call that some code is part of, as in a source_line. Zeroes for none. */
struct scope {
	uint32_t call_site, function, function_line;
};

struct target {
	uint64_t address;
	size_t asked; /* its position in the request */
	uint32_t answer;

	/* These are valid while the target's unit is being searched. */
	bool is_pending;
	struct line_row row;
	struct scope scope;
};

/* All addresses are answered in one pass over each unit that holds any of them. */
struct finder {
	VEC(struct target) targets;
	struct debug_info *info;
	enum line_detail detail;
	struct ranges ranges;

	struct strpool strings;
	SET(struct source_file) files;
	SET(struct source_line) lines;

	/* The current unit. */
	struct line_table table;
	const char *compile_dir;
	/* By the unit's file number: the index in `files` plus one, or 0 until first use. */
	uint32_t *unit_files;
	VEC(struct target *) pending;
	size_t near; /* the result of the last search */
};

static void finder_release(struct finder *finder)
{
	vec_release(&finder->targets);
	vec_release(&finder->ranges);
	vec_release(&finder->pending);
	strpool_release(&finder->strings);
	set_release(&finder->files);
	set_release(&finder->lines);
}

static struct error *finder_open(struct finder *finder, struct image *image,
				 const uint64_t *addresses, size_t count)
{
	TRY(debug_info_open(image));
	finder->info = image->debug_info;
	vec_reserve(&finder->targets, count);
	for (size_t i = 0; i < count; i++)
		vec_add(&finder->targets, { .address = addresses[i], .asked = i });
	sort_by_key(finder->targets.at, count, sizeof(struct target));
	return NULL;
}

static struct target *first_at_or_after(struct finder *finder, uint64_t address)
{
	struct target *targets = finder->targets.at;
	size_t low = finder->near;

	/* Successive rows of a line table mostly fall between the same two targets. */
	if ((low == finder->targets.len || targets[low].address >= address) &&
	    (!low || targets[low - 1].address < address))
		return targets + low;
	finder->near = FIRST_WHERE(i, finder->targets.len, targets[i].address >= address);
	return targets + finder->near;
}

#define each_target(target, finder, from, to)                                                 \
	for (struct target *target = first_at_or_after(finder, from);                         \
	     (from) >= (finder)->info->lowest &&                                              \
	     target < (finder)->targets.at + (finder)->targets.len && target->address < (to); \
	     target++)

static uint32_t add_file(struct finder *finder, const char *path, const char *md5)
{
	struct source_file added = { .path = strpool_add(&finder->strings, path) };

	added.md5 = strpool_add(&finder->strings, md5);
	return set_intern(&finder->files, &added);
}

static uint32_t file_of_unit(struct finder *finder, uint64_t file)
{
	if (file >= finder->table.files.len || !finder->table.files.at[file].name)
		return add_file(finder, "", "");
	if (!finder->unit_files[file]) {
		const struct line_file *entry = &finder->table.files.at[file];
		scoped(free_pointer) char *path =
			line_table_path(&finder->table, entry, finder->compile_dir);
		char md5[MD5_TEXT] = "";

		if (entry->md5)
			text_hex(entry->md5, MD5_TEXT / 2, md5);
		/* An assembler writes zeroes for a file whose checksum it was not given. */
		finder->unit_files[file] =
			add_file(finder, path, md5[strspn(md5, "0")] ? md5 : "") + 1;
	}
	return finder->unit_files[file] - 1;
}

static uint32_t add_line(struct finder *finder, uint32_t file, uint32_t line,
			 uint32_t discriminator, struct scope scope)
{
	struct source_line added = { file,
				     line,
				     scope.call_site,
				     scope.function,
				     scope.function_line,
				     finder->detail == LINES_FOR_COMPILER ? discriminator : 0 };

	return set_intern(&finder->lines, &added) + 1;
}

/* Returns the name that the inlined function's symbol would have, ignoring glibc's __GI_ names. */
static uint32_t name_of_inlined(struct finder *finder, const struct entry *call)
{
	struct entry entry = *call;
	const char *plain = "";

	for (int hops = 0; hops < LONGEST_ORIGIN_CHAIN; hops++) {
		const char *linked = entry_text(&entry, AT_LINKAGE_NAME);
		scoped(free_pointer) char *readable = symbol_demangle(linked);

		if (*linked && !text_after(linked, "__GI_"))
			return strpool_add(&finder->strings, readable ? readable : linked);
		plain = *plain ? plain : entry_text(&entry, AT_NAME);
		if (!entry_follow(&entry, AT_ORIGIN, &entry))
			break;
	}
	return strpool_add(&finder->strings, plain);
}

static uint32_t first_line_of(struct entry entry)
{
	for (int hops = 0; hops < LONGEST_ORIGIN_CHAIN; hops++) {
		if (entry_number(&entry, AT_DECL_LINE, 0) ||
		    !entry_follow(&entry, AT_ORIGIN, &entry))
			break;
	}
	return (uint32_t)entry_number(&entry, AT_DECL_LINE, 0);
}

static void identify_for_compiler(struct finder *finder, struct entry entry, struct scope *scope)
{
	const char *linked = "";
	const char *plain = "";

	scope->function_line = first_line_of(entry);
	for (int hops = 0; hops < LONGEST_ORIGIN_CHAIN; hops++) {
		linked = *linked ? linked : entry_text(&entry, AT_LINKAGE_NAME);
		plain = *plain ? plain : entry_text(&entry, AT_NAME);
		if (!entry_follow(&entry, AT_ORIGIN, &entry))
			break;
	}
	scope->function = strpool_add(&finder->strings, *linked ? linked : plain);
}

/* An entry that encloses the current one. */
struct level {
	struct cursor entry;
	uint64_t tag;
	bool has_scope;
	struct scope scope;
};

/* Uses nesting alone, because gcc may omit a nested call's ranges from those of the outer call. */
static struct scope scope_of(struct finder *finder, struct unit *unit, struct level *level)
{
	struct cursor c = level->entry;
	struct entry call;

	if (level->has_scope)
		return level->scope;
	level->scope = scope_of(finder, unit, level - 1);
	level->has_scope = true;
	if (level->tag == DW_TAG_inlined_subroutine && unit_next(unit, &c, &call)) {
		uint32_t file = file_of_unit(finder, entry_number(&call, AT_CALL_FILE, UINT64_MAX));

		level->scope.call_site =
			add_line(finder, file, (uint32_t)entry_number(&call, AT_CALL_LINE, 0),
				 (uint32_t)entry_number(&call, AT_DISCRIMINATOR, 0), level->scope);
		if (finder->detail == LINES_FOR_COMPILER)
			identify_for_compiler(finder, call, &level->scope);
		else if (finder->detail == LINES_NAMED)
			level->scope = (struct scope){ level->scope.call_site,
						       name_of_inlined(finder, &call),
						       first_line_of(call) };
	}
	return level->scope;
}

/* Sets the scope of the pending targets that lie within a function or an inlined call. */
static void enter(struct finder *finder, const struct entry *entry, struct level *level)
{
	entry_ranges(entry, &finder->ranges);
	vec_each(range, &finder->ranges) {
		each_target(target, finder, range->start, range->end)
		{
			if (target->is_pending)
				target->scope = scope_of(finder, entry->unit, level);
		}
	}
}

static bool is_c(const struct entry *root)
{
	uint64_t language = entry_number(root, AT_LANGUAGE, 0);

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static bool holds_no_code(uint64_t tag, bool in_c)
{
	return tag == DW_TAG_enumeration_type || tag == DW_TAG_subroutine_type ||
	       tag == DW_TAG_array_type || tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site ||
	       (in_c && (tag == DW_TAG_structure_type || tag == DW_TAG_union_type));
}

/* Visits even functions that hold no target: a lambda's code may be described within one. */
static void walk_scopes(struct finder *finder, struct unit *unit)
{
	struct level levels[DEEPEST_SCOPE];
	struct entry entry;
	struct cursor c;

	if (!unit_open(unit, &c, &entry) || !entry.has_children)
		return;
	bool in_c = is_c(&entry);

	levels[0] = (struct level){ .has_scope = true };
	for (size_t depth = 1; depth && depth < DEEPEST_SCOPE;) {
		struct level *level = &levels[depth];

		*level = (struct level){ .entry = c };
		if (!unit_next(unit, &c, &entry))
			return;
		uint64_t sibling = unit->start + entry_number(&entry, AT_SIBLING, 0);

		level->tag = entry.tag;
		level->has_scope = entry.tag == DW_TAG_subprogram;
		if (level->has_scope && finder->detail == LINES_FOR_COMPILER)
			identify_for_compiler(finder, entry, &level->scope);
		else if (level->has_scope && finder->detail == LINES_NAMED)
			level->scope.function_line = first_line_of(entry);
		if (entry.tag == DW_TAG_subprogram || entry.tag == DW_TAG_inlined_subroutine)
			enter(finder, &entry, level);
		if (!entry.tag)
			depth--;
		else if (sibling > c.at && holds_no_code(entry.tag, in_c))
			cursor_take(&c, sibling - c.at);
		else
			depth += entry.has_children;
	}
}

static void found_range(void *context, uint64_t start, uint64_t end, struct line_row row)
{
	struct finder *finder = context;

	each_target(target, finder, start, end)
	{
		if (target->answer || target->is_pending)
			continue;
		target->is_pending = true;
		target->row = row;
		vec_add(&finder->pending, target);
	}
}

static void search_unit(struct finder *finder, const struct entry *root)
{
	struct unit *unit = root->unit;

	finder->pending.len = 0;
	if (line_table_open(&finder->table, unit->dwarf,
			    entry_number(root, AT_STMT_LIST, UINT64_MAX)))
		line_table_run(&finder->table, finder->info->lowest, found_range, finder);
	finder->compile_dir = entry_text(root, AT_COMP_DIR);
	finder->unit_files = ecalloc(finder->table.files.len, sizeof(uint32_t));
	if (finder->pending.len)
		walk_scopes(finder, unit->split ? unit->split : unit);
	vec_each(pending, &finder->pending) {
		struct target *target = *pending;

		target->answer =
			add_line(finder, file_of_unit(finder, target->row.file), target->row.line,
				 target->row.discriminator, target->scope);
		target->is_pending = false;
	}
	free(TAKE(finder->unit_files));
	line_table_release(&finder->table);
}

static bool may_hold_target(struct finder *finder, struct unit *unit, struct entry *root)
{
	struct cursor c;

	if (!unit_open(unit, &c, root) || root->tag == DW_TAG_partial_unit)
		return false;
	entry_ranges(root, &finder->ranges);
	vec_each(range, &finder->ranges) {
		each_target(target, finder, range->start, range->end)
		{
			if (!target->answer)
				return true;
		}
	}
	/* DWARF 2 cannot say that a unit has code in several sections. */
	return !finder->ranges.len || unit->version == 2;
}

struct error *lines_list_wants(struct image *image, const uint64_t *addresses, size_t count,
			       struct buf *reply)
{
	scoped(finder_release) struct finder finder = { 0 };
	struct entry root;

	debug_info_want_shared(image, reply);
	if (!count) /* which spares inflating the sections */
		return NULL;
	TRY(finder_open(&finder, image, addresses, count));
	vec_each(unit, &finder.info->dwarf.units) {
		if (may_hold_target(&finder, unit, &root) && finder.ranges.len)
			debug_info_want_split(&root, reply);
	}
	return NULL;
}

static void search_go_table(struct finder *finder, const struct go_table *table)
{
	struct go_frame frames[DEEPEST_GO_INLINING];

	vec_each(target, &finder->targets) {
		size_t count = target->answer ? 0
					      : go_find_frames(table, target->address, frames,
							       ARRAY_LEN(frames));

		while (count--) {
			const struct go_frame *frame = &frames[count];
			struct scope scope = { .call_site = target->answer,
					       .function_line =
						       finder->detail ? frame->first_line : 0 };

			scope.function = strpool_add(&finder->strings,
						     finder->detail ? frame->function : "");
			target->answer = add_line(finder, add_file(finder, frame->path, ""),
						  frame->line, 0, scope);
		}
	}
}

static void encode(const struct finder *finder, struct buf *reply)
{
	scoped(free_pointer) uint32_t *answers = ecalloc(finder->targets.len, sizeof(*answers));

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
		buf_varint(reply, line->function);
		buf_varint(reply, MIN(line->function_line, UINT32_MAX - 1));
		buf_varint(reply, MIN(line->discriminator, UINT32_MAX - 1));
	}
	vec_each(target, &finder->targets)
		answers[target->asked] = target->answer;
	for (size_t i = 0; i < finder->targets.len; i++)
		buf_varint(reply, answers[i]);
}

struct error *lines_find(struct image *image, const uint64_t *addresses, size_t count,
			 enum line_detail detail, struct buf *reply)
{
	scoped(finder_release) struct finder finder = { .detail = detail };
	struct go_table go;
	struct entry root;

	TRY(finder_open(&finder, image, addresses, count));
	vec_each(unit, &finder.info->dwarf.units) {
		if (may_hold_target(&finder, unit, &root))
			search_unit(&finder, &root);
	}
	if (go_table_open(&go, &image->code)) {
		go_find_inlining(&go, &image->code);
		search_go_table(&finder, &go);
	} else if (!finder.info->dwarf.units.len) {
		return error_corrupt("its debug information is damaged");
	}
	encode(&finder, reply);
	return NULL;
}
