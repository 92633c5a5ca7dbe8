#include "pp/annotate/listing.h"

#include "libbase/sort.h"
#include "pp/annotate/call_sites.h"
#include "pp/format/reasons.h"
#include "pp/profile/language.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/names.h"
#include "pp/symbolize/open_image.h"

/* Without a symbol, only sampled addresses are known to start an instruction. Addresses within this
 * many bytes of each other are disassembled as one stretch. */
#define NEAR 64

double listing_percent(const struct listing *listing, uint32_t event, struct count count)
{
	return count_percent(count, profile_event(listing->profile, event)->selected);
}

static int by_heat(const void *left, const void *right)
{
	const struct function *a = left;
	const struct function *b = right;
	int order = COMPARE(a->event, b->event) ?: spread_compare(&a->count, &b->count);

	return order ?: COMPARE(a->image, b->image) ?: COMPARE(a->start, b->start);
}

static void function_release(struct function *function)
{
	vec_release(&function->spots);
	vec_release(&function->calls);
	instructions_release(&function->instructions);
}

struct functions {
	struct function *at;
	size_t len, cap;
	struct hash_index index;
};

static struct function *add_spot(struct functions *found, uint32_t event,
				 const struct location *location, struct spread count)
{
	struct function key = { .event = event,
				.image = location->image,
				.name = location->name,
				.size = location->symbol_size,
				.start = location->symbol_start,
				.aliases = location->aliases,
				.defined_in = location->defined_in };
	struct function *function = set_entry(found, &key, count);

	spread_add(&function->count, &count);
	vec_add(&function->spots, { location->address, count, .line = location->line });
	return function;
}

static void add_calls(const struct profile *profile, uint32_t event, struct functions *found)
{
	scoped(free_pointer) bool *is_call = call_sites_find(profile, event);

	for (uint32_t i = 0; i < profile->locations.len; i++) {
		if (!is_call[i])
			continue;

		struct function *function =
			add_spot(found, event, &profile->locations.at[i], (struct spread){ 0 });

		vec_add(&function->calls, i);
	}
}

static double highest_percent(const struct listing *listing, const struct function *function)
{
	double highest = listing_percent(listing, function->event, *function->count.of);

	for (size_t i = 1; listing->is_side_by_side && i < listing->profile->events.len; i++)
		highest = MAX(highest, count_percent(function->count.of[i],
						     listing->profile->events.at[i].selected));
	return highest;
}

/* Leaves one spot for each address. */
static void merge_spots(struct function *function)
{
	size_t kept = 0;

	vec_sort(&function->spots, by_leading_key);
	vec_each(spot, &function->spots) {
		if (kept && function->spots.at[kept - 1].address == spot->address)
			spread_add(&function->spots.at[kept - 1].count, &spot->count);
		else
			function->spots.at[kept++] = *spot;
	}
	function->spots.len = kept;
}

static void gather_functions(struct listing *listing)
{
	const struct profile *profile = listing->profile;
	struct functions found = { 0 };

	vec_each(bucket, &profile->buckets) {
		const struct event_total *event =
			profile_event(profile, bucket_context(profile, bucket)->event);
		struct spread count = { 0 };

		count.of[listing->is_side_by_side ? event - profile->events.at : 0] = bucket->count;
		add_spot(&found, (listing->is_side_by_side ? profile->events.at : event)->name,
			 &profile->locations.at[bucket->location], count);
	}
	for (size_t i = 0; i < (listing->is_side_by_side ? 1 : profile->events.len); i++)
		add_calls(profile, profile->events.at[i].name, &found);
	vec_sort(&found, by_heat);
	uint64_t rank = 0;

	vec_each(function, &found) {
		const struct annotate_settings *settings = listing->settings;

		rank = function > found.at && function[-1].event == function->event ? rank + 1 : 1;
		if (!spread_samples(&function->count) && !profile->query->selection.symbols.len) {
			/* It has no samples of its own, and was not asked for. */
			function_release(function);
		} else if (highest_percent(listing, function) < settings->threshold ||
			   (settings->limit && rank > settings->limit)) {
			function_release(function);
			listing->hidden++;
		} else {
			merge_spots(function);
			vec_add(&listing->functions, *function);
		}
	}
	set_release(&found);
}

static struct error *disassemble(struct worker *worker, struct function *function)
{
	const struct spot *spots = function->spots.at;
	struct instructions *out = &function->instructions;

	if (function->name)
		return image_disassemble(worker, function->start, function->size, SYNTAX_OWN, out);
	for (size_t first = 0, last = 0; first < function->spots.len; first = ++last) {
		if (spots[first].address == DB_NO_ADDRESS)
			break;
		while (last + 1 < function->spots.len &&
		       spots[last + 1].address - spots[last].address <= NEAR)
			last++;
		TRY(image_disassemble(worker, spots[first].address,
				      spots[last].address - spots[first].address + 1, SYNTAX_OWN,
				      out));
	}
	return NULL;
}

/* Replaces the sampled addresses by the instructions that hold them. No count is lost. */
static void spread_over_instructions(struct function *function)
{
	scoped(vec_free) __auto_type sampled = function->spots;
	size_t next = 0;

	memset(&function->spots, 0, sizeof(function->spots));
	vec_each(instruction, &function->instructions) {
		struct spot spot = { .address = instruction->address, .text = instruction->text };

		spot.after_gap =
			instruction > function->instructions.at &&
			instruction[-1].address + instruction[-1].size != instruction->address;
		for (; next < sampled.len &&
		       sampled.at[next].address < instruction->address + instruction->size;
		     next++) {
			spread_add(&spot.count, &sampled.at[next].count);
			spot.line = sampled.at[next].line;
		}
		vec_add(&function->spots, spot);
	}
	for (; next < sampled.len; next++) {
		sampled.at[next].text = "(outside the image's code)";
		vec_add(&function->spots, sampled.at[next]);
	}
}

struct wanted_line {
	uint64_t address;
	uint32_t *line;
};

static void find_lines(struct listing *listing, uint32_t image)
{
	scoped(vec_free) VEC(struct wanted_line) wanted = { 0 };

	vec_each(function, &listing->functions) {
		if (function->image != image)
			continue;
		if (function->name)
			vec_add(&wanted, { function->start, &function->first_line });
		vec_each(spot, &function->spots)
			vec_add(&wanted, { spot->address, &spot->line });
	}
	vec_sort(&wanted, by_leading_key);
	scoped(free_pointer) uint64_t *addresses = ecalloc(wanted.len, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(wanted.len, sizeof(*lines));

	for (size_t i = 0; i < wanted.len; i++)
		addresses[i] = wanted.at[i].address;
	names_find_lines(listing->symbolizer, &listing->with_lines, image, addresses, wanted.len,
			 lines);
	for (size_t i = 0; i < wanted.len; i++)
		*wanted.at[i].line = lines[i];
}

static void find_language_lines(struct listing *listing, struct function *function)
{
	struct profile *profile = &listing->with_lines;

	function->first_line = language_add_line(profile, function->defined_in, function->start);
	vec_each(spot, &function->spots)
		spot->line = language_add_line(profile, function->defined_in, spot->address);
}

static void add_code(struct listing *listing, struct function *function, const char *obstacle)
{
	const struct profile *profile = listing->profile;

	function->no_code = obstacle;
	vec_each(event, &profile->events) {
		if (!obstacle && !function->name && (event->flags & DB_EVENT_WITHIN))
			function->no_code =
				"without a symbol, it is not known where a breakpoint's instruction starts";
	}
	if (function->no_code)
		return;
	if (note_failure(listing->symbolizer->notes,
			 disassemble(&listing->symbolizer->worker, function),
			 "no instructions for %s", image_path(profile, function->image)))
		function->no_code = "its code could not be disassembled";
	else
		spread_over_instructions(function);
}

static bool has_lines(const struct function *function)
{
	vec_each(spot, &function->spots) {
		if (spot->line)
			return true;
	}
	return false;
}

static void study_image(struct listing *listing, uint32_t number)
{
	const struct profile *profile = listing->profile;
	const struct annotate_settings *settings = listing->settings;
	const struct db_image *image = &profile->tables.images.at[number];
	const char *obstacle = image_without_code(image);
	struct opened_binary opened = { .owner = OWNER_UNKNOWN };

	if (settings->assembly || binary_may_have_lines(profile, number))
		opened = binary_open(listing->symbolizer, profile, number, true);
	if (!obstacle && !opened.has_code &&
	    (settings->assembly || (image->flags & DB_IMAGE_HAS_LINES)))
		obstacle = opened.no_code;
	vec_each(function, &listing->functions) {
		if (function->image == number && settings->assembly)
			add_code(listing, function, obstacle);
	}
	if (settings->source && (opened.flags & IMAGE_HAS_LINES))
		find_lines(listing, number);
	vec_each(function, &listing->functions) {
		if (function->image != number)
			continue;
		if (image->kind == DB_IMAGE_LANGUAGE)
			find_language_lines(listing, function);
		function->built = opened.built;
		function->owner = opened.owner;
		if (!has_lines(function))
			function->no_lines = obstacle && image->kind != DB_IMAGE_LANGUAGE
						     ? obstacle
						     : image_without_lines(image);
	}
}

void listing_build(struct listing *listing)
{
	scoped(free_pointer) bool *studied =
		ecalloc(listing->profile->tables.images.len, sizeof(bool));

	profile_overlay(listing->profile, &listing->with_lines);
	listing->profile = &listing->with_lines;
	listing->is_side_by_side =
		profile_is_side_by_side(listing->profile) && !listing->settings->json;
	gather_functions(listing);
	vec_each(function, &listing->functions) {
		if (!studied[function->image])
			study_image(listing, function->image);
		studied[function->image] = true;
	}
	call_sites_count(listing);
}

bool listing_has_callers(const struct profile *profile)
{
	for (size_t i = 0; profile->query->selection.symbols.len && i < profile->events.len; i++) {
		scoped(free_pointer) bool *is_call =
			call_sites_find(profile, profile->events.at[i].name);

		if (memchr(is_call, true, profile->locations.len))
			return true;
	}
	return false;
}

void listing_release(struct listing *listing)
{
	vec_each(function, &listing->functions)
		function_release(function);
	vec_release(&listing->functions);
	profile_release(&listing->with_lines);
}
