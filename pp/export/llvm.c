/* Writes LLVM's text sample profile, for clang -fprofile-sample-use. A line's count stands for how
 * often the line ran, so it is the count of its hottest instruction and not the sum of all. */
#include "libbase/sort.h"
#include "libimage/image.h"
#include "pp/export/export.h"
#include "pp/export/heat.h"
#include "pp/format/reasons.h"
#include "pp/symbolize/split_dwarf.h"

/* A function, or a call that was inlined into one. An entry without a name is a line, and its
 * children are the functions that it called. */
struct entry {
	uint32_t parent; /* plus one */
	uint32_t offset, discriminator;
	uint32_t name;
	uint64_t count;
	uint64_t entered;	    /* calls, which only branch records show */
	uint32_t first_child, next; /* plus one */
};

struct writer {
	struct image_lines found;
	struct heat heat;
	SET(struct entry) entries;
};

static void writer_release(struct writer *w)
{
	image_lines_release(&w->found);
	heat_release(&w->heat);
	set_release(&w->entries);
}

/* clang packs several numbers into a discriminator. Removes the next one and returns it. */
static uint32_t unpack(uint32_t *packed)
{
	uint32_t bits = *packed >> 1;

	if (*packed & 1) {
		*packed = bits;
		return 0;
	}
	*packed >>= bits & 0x20 ? 14 : 7;
	return (bits & 0x1f) | (bits & 0x20 ? bits >> 1 & 0xfe0 : 0);
}

static uint32_t add_entry(struct writer *w, struct entry key)
{
	return set_find_or_add(&w->entries, &key, offsetof(struct entry, count)) + 1;
}

static uint32_t entry_of(struct writer *w, const struct source_line *line, uint32_t callee)
{
	uint32_t packed = line->discriminator;
	uint32_t parent = line->call_site ? entry_of(w, &w->found.lines.at[line->call_site - 1],
						     line->function)
					  : add_entry(w, (struct entry){ .name = line->function });

	return add_entry(w, (struct entry){ .parent = parent,
					    .offset = (line->line - line->function_line) & 0xffff,
					    .discriminator = unpack(&packed),
					    .name = callee });
}

/* Whether the names of all functions in the line's inline chain can be written without quoting,
 * which the format lacks. */
static bool has_usable_names(const struct writer *w, const struct source_line *line)
{
	for (;; line = &w->found.lines.at[line->call_site - 1]) {
		const char *name = strpool_get(&w->found.strings, line->function);

		if (!*name || strchr("0123456789[#!", *name) || strpbrk(name, " \t\r\n"))
			return false;
		if (!line->call_site)
			return true;
	}
}

static void add_spot(struct writer *w, const struct source_line *line, uint64_t samples)
{
	uint32_t packed = line->discriminator;

	unpack(&packed);
	uint64_t copies = unpack(&packed); /* how often loop unrolling has copied the line */
	uint32_t at = entry_of(w, line, 0) - 1;

	w->entries.at[at].count = MAX(w->entries.at[at].count, samples * MAX(copies, 1));
}

static void put_entry(const struct writer *w, const struct entry *entry, int depth, struct buf *out)
{
	const char *name = strpool_get(&w->found.strings, entry->name);

	if (depth)
		buf_printf(out, "%*s%u", depth, "", entry->offset);
	if (entry->discriminator)
		buf_printf(out, ".%u", entry->discriminator);
	buf_printf(out, "%s%s%s%" PRIu64, depth ? ": " : "", name, *name ? ":" : "", entry->count);
	if (!depth)
		buf_printf(out, ":%" PRIu64, entry->entered);
	for (uint32_t at = entry->first_child; at && !*name; at = w->entries.at[at - 1].next)
		buf_printf(out, " %s:%" PRIu64,
			   strpool_get(&w->found.strings, w->entries.at[at - 1].name),
			   w->entries.at[at - 1].entered);
	buf_byte(out, '\n');
	for (uint32_t at = entry->first_child; at && *name; at = w->entries.at[at - 1].next)
		put_entry(w, &w->entries.at[at - 1], depth + 1, out);
}

static void put_entries(struct writer *w, struct buf *out)
{
	for (size_t i = w->entries.len; i--;) {
		struct entry *entry = &w->entries.at[i];

		if (!entry->parent)
			continue;
		struct entry *parent = &w->entries.at[entry->parent - 1];

		parent->count += entry->count;
		entry->next = parent->first_child;
		parent->first_child = (uint32_t)i + 1;
	}
	vec_each(entry, &w->entries) {
		if (!entry->parent)
			put_entry(w, entry, 0, out);
	}
}

static struct error *find_lines(struct symbolizer *symbolizer, const struct profile *profile,
				struct writer *w)
{
	const struct heat *heat = &w->heat;
	const struct db_image *chosen = &profile->tables.images.at[heat->image];
	scoped(free_pointer) uint64_t *addresses = ecalloc(heat->spots.len, sizeof(*addresses));

	for (size_t i = 0; i < heat->spots.len; i++)
		addresses[i] = heat->spots.at[i].address;
	if (!(heat->image_flags & IMAGE_HAS_LINES))
		return error_failed("%s has %s", profile_text(profile, chosen->path),
				    image_without_lines(chosen));
	TRY(split_dwarf_supply(symbolizer, profile, heat->image, addresses, heat->spots.len));
	return image_lines(&symbolizer->worker, addresses, heat->spots.len, LINES_FOR_COMPILER,
			   &w->found);
}

/* Returns the line of a spot, if the format can express it; or NULL. */
static const struct source_line *line_at(const struct writer *w, uint64_t address)
{
	const struct heat *heat = &w->heat;
	size_t spot = FIRST_WHERE(i, heat->spots.len, heat->spots.at[i].address >= address);
	uint32_t at = spot < heat->spots.len && heat->spots.at[spot].address == address
			      ? w->found.of_address.at[spot]
			      : 0;
	const struct source_line *line = at ? &w->found.lines.at[at - 1] : NULL;

	return line && line->line && line->function_line && has_usable_names(w, line) ? line : NULL;
}

/* A branch to the start of a function counts for its head, and for the line that it came from. */
static void add_call(struct writer *w, const struct heat_edge *edge)
{
	const struct symbol *function = symtab_find(&w->heat.functions, edge->to);
	const struct source_line *site = line_at(w, edge->from);
	const struct source_line *callee = line_at(w, edge->to);

	if (!function || function->start != edge->to || !callee ||
	    strstr(symtab_name(&w->heat.functions, function), ".cold"))
		return;
	while (callee->call_site)
		callee = &w->found.lines.at[callee->call_site - 1];
	uint32_t head = add_entry(w, (struct entry){ .name = callee->function });

	w->entries.at[head - 1].entered += edge->count;
	if (!site)
		return;
	uint32_t target = add_entry(
		w, (struct entry){ .parent = entry_of(w, site, 0), .name = callee->function });

	w->entries.at[target - 1].entered += edge->count;
}

struct error *llvm_write(const struct profile *profile, struct symbolizer *symbolizer,
			 struct buf *out)
{
	scoped(writer_release) struct writer w = { 0 };

	TRY(heat_measure(profile, symbolizer, "LLVM", &w.heat));
	TRY(find_lines(symbolizer, profile, &w));
	vec_each(spot, &w.heat.spots) {
		const struct source_line *line = line_at(&w, spot->address);

		if (line)
			add_spot(&w, line, spot->count);
	}
	vec_each(edge, &w.heat.taken)
		add_call(&w, edge);
	put_entries(&w, out);
	if (w.entries.len)
		return NULL;
	return error_remedy(
		error_failed("the debug information does not say where functions begin"),
		"build with -g, or -gline-tables-only -fdebug-info-for-profiling");
}
