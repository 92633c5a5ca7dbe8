#include "pp/symbolize/names.h"

#include "libbase/text/text.h"
#include "libdb/format/position.h"
#include "libimage/image.h"
#include "pp/profile/language.h"
#include "pp/symbolize/demangle.h"
#include "pp/symbolize/open_image.h"
#include "pp/symbolize/split_dwarf.h"

typedef void image_step(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
			struct location **locations, size_t count);

/* Calls `step` for each image with its locations, in order of address. */
static void each_image(struct symbolizer *symbolizer, struct profile *profile, bool only_selected,
		       image_step *step)
{
	scoped(vec_free) VEC(struct db_position) order = { 0 };

	for (uint32_t i = 0; i < profile->locations.len; i++) {
		const struct location *location = &profile->locations.at[i];

		if (location->address != DB_NO_ADDRESS && (location->selected || !only_selected))
			vec_add(&order, { .address = location->address,
					  .image = location->image,
					  .index = i });
	}
	db_positions_sort(order.at, order.len);
	scoped(free_pointer) struct location **locations =
		ecalloc(order.len, sizeof(struct location *));

	for (size_t first = 0, end = 0; first < order.len; first = end) {
		for (; end < order.len && order.at[end].image == order.at[first].image; end++)
			locations[end] = &profile->locations.at[order.at[end].index];
		step(symbolizer, profile, order.at[first].image, locations + first, end - first);
	}
}

static void name_more(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		      struct location **locations, size_t count)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	bool had_all = profile->tables.images.at[image].flags & DB_IMAGE_ALL_SYMBOLS;
	size_t named = 0;

	for (size_t i = 0; i < count; i++)
		named += locations[i]->raw_name != 0;
	/* If an image had all its symbols but no location has a name, the stored names were
	 * lost. */
	if (named == count || (had_all && named) || !binary_may_name_more(profile, image))
		return;
	binary_open(symbolizer, profile, image, had_all);
	if (!symbolizer->used.len ||
	    note_failure(symbolizer->notes, image_symbols(&symbolizer->worker, &symbols),
			 "no names for %s", image_path(profile, image)))
		return;
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = symtab_find(&symbols, locations[i]->address);

		if (symbol && !locations[i]->raw_name)
			location_name(locations[i], symbol,
				      strpool_add(&profile->tables.strings,
						  symtab_name(&symbols, symbol)));
	}
}

static void name_by_bounds(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
			   struct location **locations, size_t count)
{
	scoped(symtab_release) struct symtab bounds = { 0 };
	enum db_image_kind kind = profile->tables.images.at[image].kind;
	size_t first = 0;

	while (first < count && locations[first]->raw_name)
		first++;
	if (first == count || (kind != DB_IMAGE_ELF && kind != DB_IMAGE_VDSO) ||
	    !binary_open(symbolizer, profile, image, true).has_code ||
	    note_failure(symbolizer->notes, image_bounds(&symbolizer->worker, &bounds),
			 "no function bounds for %s", image_path(profile, image)))
		return;
	for (size_t i = first; i < count; i++) {
		const struct symbol *function = symtab_find(&bounds, locations[i]->address);

		if (!function || locations[i]->raw_name)
			continue;
		scoped(free_pointer) char *name = eformat(
			"%s+0x%" PRIx64, path_base(image_path(profile, image)), function->start);

		location_name(locations[i], function, strpool_add(&profile->tables.strings, name));
		locations[i]->is_made_up = true;
	}
}

static void complete(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		     struct location **locations, size_t count)
{
	if (image_is_language(profile, image)) {
		/* A source supplies names that are spelt already. */
		for (size_t i = 0; i < count && !profile->query->selection.source; i++)
			language_spell(profile, locations[i]);
		return;
	}
	if (!profile->query->selection.source)
		name_more(symbolizer, profile, image, locations, count);
	demangle_locations(symbolizer, profile, image, locations, count);
	if (profile->query->splits_unnamed)
		name_by_bounds(symbolizer, profile, image, locations, count);
	image_close(&symbolizer->worker);
}

bool names_are_lumped(struct symbolizer *symbolizer, const struct profile *profile)
{
	vec_each(location, &profile->locations) {
		if (location->address != DB_NO_ADDRESS ||
		    !binary_may_name_more(profile, location->image))
			continue;
		binary_open(symbolizer, profile, location->image, false);
		image_close(&symbolizer->worker);
		if (symbolizer->used.len)
			return true;
	}
	return false;
}

void names_complete(struct symbolizer *symbolizer, struct profile *profile)
{
	each_image(symbolizer, profile, false, complete);
}

void names_find_lines(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		      const uint64_t *addresses, size_t count, uint32_t *lines)
{
	scoped(image_lines_release) struct image_lines found = { 0 };
	struct strpool *strings = &profile->tables.strings;
	enum line_detail detail = profile->query->needs.inlining ? LINES_NAMED : LINES_PLAIN;
	struct error *err = split_dwarf_supply(symbolizer, profile, image, addresses, count);

	if (!err)
		err = image_lines(&symbolizer->worker, addresses, count, detail, &found);
	if (note_failure(symbolizer->notes, err, "no source lines for %s",
			 image_path(profile, image)))
		return;
	scoped(free_pointer) struct line *files = ecalloc(found.files.len, sizeof(*files));
	scoped(free_pointer) uint32_t *numbers = ecalloc(found.lines.len + 1, sizeof(*numbers));

	for (size_t i = 0; i < found.files.len; i++) {
		scoped(free_pointer) char *path =
			estrdup(strpool_get(&found.strings, found.files.at[i].path));

		files[i].spelt = strpool_add(strings, path);
		path_tidy(path);
		files[i].file = strpool_add(strings, path);
		files[i].md5 =
			strpool_add(strings, strpool_get(&found.strings, found.files.at[i].md5));
	}
	for (size_t i = 0; i < found.lines.len; i++) {
		struct line line = files[found.lines.at[i].file];

		line.number = found.lines.at[i].line;
		line.function_line = found.lines.at[i].function_line;
		line.call_site = numbers[found.lines.at[i].call_site];
		line.function = strpool_add(
			strings, strpool_get(&found.strings, found.lines.at[i].function));
		numbers[i + 1] = set_intern(&profile->lines, &line) + 1;
	}
	for (size_t i = 0; i < MIN(count, found.of_address.len); i++)
		lines[i] = numbers[found.of_address.at[i]];
}

static void add_lines(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		      struct location **locations, size_t count)
{
	for (size_t i = 0; i < count && image_is_language(profile, image); i++)
		locations[i]->line =
			language_add_line(profile, locations[i]->defined_in, locations[i]->address);
	if (!binary_may_have_lines(profile, image) ||
	    !(binary_open(symbolizer, profile, image, false).flags & IMAGE_HAS_LINES))
		return;
	scoped(free_pointer) uint64_t *addresses = ecalloc(count, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(count, sizeof(*lines));

	for (size_t i = 0; i < count; i++)
		addresses[i] = locations[i]->address;
	names_find_lines(symbolizer, profile, image, addresses, count, lines);
	for (size_t i = 0; i < count; i++)
		locations[i]->line = lines[i];
}

void names_add_lines(struct symbolizer *symbolizer, struct profile *profile, bool only_selected)
{
	each_image(symbolizer, profile, only_selected, add_lines);
}
