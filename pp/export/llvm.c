/* Writes LLVM's text sample profile, for clang -fprofile-sample-use. A line's count stands for how
 * often the line ran, so it is the count of its hottest instruction and not the sum of all. */
#include "libbase/sort.h"
#include "libimage/image.h"
#include "pp/export/export.h"
#include "pp/format/reasons.h"
#include "pp/symbolize/open_image.h"
#include "pp/symbolize/split_dwarf.h"

/* A function, or a call that was inlined into one. An entry without a name is a line. */
struct entry {
	uint32_t parent; /* plus one */
	uint32_t offset, discriminator;
	uint32_t name;
	uint64_t count;
	uint32_t first_child, next; /* plus one */
};

struct spot {
	uint64_t address, weight;
};

struct writer {
	struct image_lines found;
	SET(struct spot) spots;
	SET(struct entry) entries;
};

static void writer_release(struct writer *w)
{
	image_lines_release(&w->found);
	set_release(&w->spots);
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
	buf_printf(out, "%s%s%s%" PRIu64 "%s\n", depth ? ": " : "", name, *name ? ":" : "",
		   entry->count, depth ? "" : ":0");
	for (uint32_t at = entry->first_child; at; at = w->entries.at[at - 1].next)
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

/* Chooses the image to export, and fails unless exactly one build qualifies. Without --image or
 * --build-id, only programs qualify and libraries do not. */
static struct error *choose_image(const struct profile *profile, uint32_t *out)
{
	const struct selection *selection = &profile->query->selection;
	const struct db_image *chosen = NULL;

	vec_each(bucket, &profile->buckets) {
		const struct db_image *image = location_image(profile, bucket->location);

		if (image->kind != DB_IMAGE_ELF ||
		    (!selection->images.len && !selection->build_ids.len &&
		     image->path != db_context_executable(bucket_context(profile, bucket))))
			continue;
		if (chosen && !db_same_content(&profile->tables, chosen, image))
			return error_remedy(
				error_failed(
					"a profile for LLVM is of one build, and both %s and %s%s are selected",
					profile_text(profile, chosen->path),
					chosen->path == image->path ? "another build of " : "",
					profile_text(profile, image->path)),
				"choose with --image or --build-id; 'everprof report --by image,build_id' lists them");
		chosen = image;
		*out = profile->locations.at[bucket->location].image;
	}
	return chosen ? NULL
		      : error_remedy(error_failed("no samples of a program are selected"),
				     "name a program or library with --image");
}

static struct error *find_lines(struct symbolizer *symbolizer, const struct profile *profile,
				uint32_t image, struct writer *w)
{
	const struct db_image *chosen = &profile->tables.images.at[image];

	vec_each(bucket, &profile->buckets) {
		struct spot key = { profile->locations.at[bucket->location].address, 0 };

		if (location_image(profile, bucket->location)->id == chosen->id)
			set_entry(&w->spots, &key, weight)->weight += bucket->count.weight;
	}
	vec_sort(&w->spots, by_leading_key);
	scoped(free_pointer) uint64_t *addresses = ecalloc(w->spots.len, sizeof(*addresses));

	for (size_t i = 0; i < w->spots.len; i++)
		addresses[i] = w->spots.at[i].address;
	if (!(binary_open(symbolizer, profile, image, false).flags & IMAGE_HAS_LINES))
		return error_failed("%s has %s", profile_text(profile, chosen->path),
				    image_without_lines(chosen));
	TRY(split_dwarf_supply(symbolizer, profile, image, addresses, w->spots.len));
	return image_lines(&symbolizer->worker, addresses, w->spots.len, LINES_FOR_COMPILER,
			   &w->found);
}

struct error *llvm_write(const struct profile *profile, struct symbolizer *symbolizer,
			 const struct stack_choice *choice, struct buf *out)
{
	scoped(writer_release) struct writer w = { 0 };
	uint32_t image = 0;

	if (choice->focus.len || choice->hide.len)
		return error_remedy(error_usage("a profile for LLVM has no stacks"),
				    "leave out --focus and --hide");
	if (profile->events.len > 1)
		return error_remedy(error_failed("there are several events"),
				    "choose one with --event");
	TRY(choose_image(profile, &image));
	TRY(find_lines(symbolizer, profile, image, &w));
	for (size_t i = 0; i < w.spots.len; i++) {
		uint32_t at = w.found.of_address.at[i];
		const struct source_line *line = at ? &w.found.lines.at[at - 1] : NULL;

		if (line && line->line && line->function_line && has_usable_names(&w, line))
			add_spot(&w, line,
				 MAX(count_evenly(w.spots.at[i].weight,
						  profile->events.at->selected),
				     1));
	}
	put_entries(&w, out);
	if (w.entries.len)
		return NULL;
	return error_remedy(
		error_failed("the debug information does not say where functions begin"),
		"build with -g, or -gline-tables-only -fdebug-info-for-profiling");
}
