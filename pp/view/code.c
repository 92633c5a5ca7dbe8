#include "pp/view/code.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "pp/profile/inlining.h"
#include "pp/profile/language.h"
#include "pp/scan/prune.h"

#define LONGEST_LINE 400
#define OF_A_PEAK 0.2 /* how much a function's peak counts, relative to its average */

struct rank {
	double score;
	uint32_t name;
};

static int highest_first(const void *left, const void *right)
{
	return COMPARE(((const struct rank *)right)->score, ((const struct rank *)left)->score);
}

void page_code_choose(const struct profile *flat, size_t max, struct strpool *names)
{
	size_t count = strpool_size(&flat->tables.strings);
	scoped(free_pointer) struct rank *ranks = ecalloc(count, sizeof(*ranks));
	scoped(free_pointer) double *peaks = ecalloc(count, sizeof(*peaks));

	vec_each(bucket, &flat->buckets) {
		const struct location *location = &flat->locations.at[bucket->location];
		uint32_t name = location->address == PRUNED_ADDRESS || location->is_made_up
					? 0
					: location->raw_name;

		ranks[name].score += (double)bucket->count.weight;
		peaks[name] = MAX(peaks[name], (double)bucket->count.weight);
	}
	for (uint32_t name = 0; name < count; name++)
		ranks[name] = (struct rank){ name ? ranks[name].score +
							     OF_A_PEAK * peaks[name] *
								     (double)flat->time_steps.len
						  : 0,
					     name };
	qsort(ranks, count, sizeof(*ranks), highest_first);
	for (size_t i = 0; i < MIN(count, max) && ranks[i].score > 0; i++)
		strpool_add(names, profile_text(flat, ranks[i].name));
}

struct page_file {
	uint32_t name;
	const struct line *line; /* any line in the file */
};

struct writer {
	struct sources *sources;
	struct json *json;
	uint32_t context;
	SET(struct page_file) files; /* the files of the current function, its own file first */
	SET(struct pair) lines;	     /* pairs of a file and a line number */
};

static uint32_t file_of(struct writer *w, const struct line *line)
{
	struct page_file file = { line->file, line };

	return set_find_or_add(&w->files, &file, sizeof(file.name));
}

static void show_around(struct writer *w, const struct line *line, uint32_t reach)
{
	struct pair key = { file_of(w, line), line->number - MIN(line->number - 1, reach) };

	for (; line->number && key.second <= MIN(line->number, UINT32_MAX - reach - 1) + reach;
	     key.second++)
		set_intern(&w->lines, &key);
}

static void put_spot(struct writer *w, const struct spot *spot, bool is_after_gap)
{
	const struct profile *profile = w->sources->listing->profile;

	json_open(w->json, NULL, '[');
	json_text(w->json, NULL, show_hex(spot->address).text);
	json_text(w->json, NULL, spot->text);
	json_flag(w->json, NULL, is_after_gap);
	for (const struct line *line = profile_line(profile, spot->line); line;
	     line = profile_line(profile, line->call_site)) {
		json_count(w->json, NULL, file_of(w, line));
		json_count(w->json, NULL, line->number);
		show_around(w, line, spread_samples(&spot->count) ? w->context : 0);
	}
	json_close(w->json, ']');
}

static int by_file_and_line(const void *left, const void *right)
{
	const struct pair *a = left;
	const struct pair *b = right;

	return COMPARE(a->first, b->first) ?: COMPARE(a->second, b->second);
}

/* A line without text is shown only if it has code. */
static bool has_spot_on(struct writer *w, const struct function *function, const struct pair *key)
{
	const struct profile *profile = w->sources->listing->profile;

	vec_each(spot, &function->spots) {
		for (const struct line *line = profile_line(profile, spot->line); line;
		     line = profile_line(profile, line->call_site)) {
			if (line->number == key->second &&
			    line->file == w->files.at[key->first].name)
				return true;
		}
	}
	return false;
}

/* Withholds the text of a file that the binary's owner may not read. A binary can name any file as
 * its source, and the page is meant to be shared. */
static void put_file(struct writer *w, const struct function *function, uint32_t number)
{
	const struct source *source = sources_get(w->sources, w->files.at[number].line, function);
	bool is_withheld = source->path && !source->may_travel;
	size_t last = is_withheld ? 0 : source_line_count(source);
	scoped(buf_release) struct buf text = { 0 };

	json_open(w->json, NULL, '{');
	json_text(w->json, "file", profile_text(w->sources->listing->profile, source->file));
	json_text(w->json, "caveat",
		  !is_withheld ? source->caveat
		  : image_is_language(w->sources->listing->profile, function->image)
			  ? "left out: not everyone may read it"
			  : "left out: the binary's owner or this user may not read it");
	json_open(w->json, "lines", '[');
	vec_each(line, &w->lines) {
		if (line->first != number ||
		    (line->second > last && !has_spot_on(w, function, line)))
			continue;
		text.len = 0;
		if (!is_withheld)
			source_put_line(source, line->second, &text);
		text.len = MIN(text.len, LONGEST_LINE);
		json_open(w->json, NULL, '[');
		json_count(w->json, NULL, line->second);
		json_text(w->json, NULL, buf_text(&text));
		json_close(w->json, ']');
	}
	json_close(w->json, ']');
	json_close(w->json, '}');
}

static bool is_near_a_sample(const struct function *function, size_t at, size_t context)
{
	for (size_t i = at - MIN(at, context); i < MIN(function->spots.len, at + context + 1);
	     i++) {
		if (spread_samples(&function->spots.at[i].count))
			return true;
	}
	return false;
}

/* An instruction that the page shows. */
struct shown_spot {
	uint32_t image;
	uint32_t number;
	uint64_t address;
};

struct shown_spots {
	struct shown_spot *at;
	size_t len, cap;
};

static void put_function(struct sources *sources, const struct function *function,
			 struct shown_spots *shown, struct json *json)
{
	const struct profile *profile = sources->listing->profile;
	const struct db_image *image = &profile->tables.images.at[function->image];
	struct writer w = { .sources = sources,
			    .json = json,
			    .context = (uint32_t)sources->listing->settings->context };
	scoped(free_pointer) char *build =
		eformat("%s, build %.12s %s", profile_text(profile, image->path),
			profile_text(profile, image->build_id ?: image->id),
			profile_text(profile, function->defined_in));

	json_text(json, "build", build);
	json_count(json, "first", shown->len);
	json_text(json, "no_lines", function->no_lines);
	json_text(json, "no_code", function->no_code);
	if (function->first_line)
		show_around(&w, outermost_line(profile, function->first_line), 1);
	json_open(json, "spots", '[');
	for (size_t i = 0, next = 0; i < function->spots.len; i++) {
		if (!is_near_a_sample(function, i, w.context))
			continue;
		put_spot(&w, &function->spots.at[i], i > next);
		vec_add(shown,
			{ function->image, (uint32_t)shown->len, function->spots.at[i].address });
		next = i + 1;
	}
	json_close(json, ']');
	vec_sort(&w.lines, by_file_and_line);
	json_open(json, "files", '[');
	for (uint32_t file = 0; file < w.files.len; file++)
		put_file(&w, function, file);
	json_close(json, ']');
	set_release(&w.files);
	set_release(&w.lines);
}

static int by_address(const void *left, const void *right)
{
	const struct shown_spot *a = left;
	const struct shown_spot *b = right;

	return COMPARE(a->image, b->image) ?: COMPARE(a->address, b->address);
}

/* Returns a copy that shares all but its buckets, which are summed by location. A listing takes
 * much room for each bucket. */
static struct profile summed(const struct profile *profile)
{
	struct profile copy = *profile;

	memset(&copy.buckets, 0, sizeof(copy.buckets));
	vec_each(bucket, &profile->buckets)
		profile_add_bucket(&copy,
				   (struct bucket){ profile->buckets.at->context, bucket->location,
						    .count = bucket->count });
	return copy;
}

void page_code_put(const struct profile *profile, struct symbolizer *symbolizer,
		   struct annotate_settings settings, struct page_data *data, struct json *json)
{
	struct profile sums = summed(profile);
	scoped(listing_release) struct listing listing = { .profile = &sums,
							   .symbolizer = symbolizer,
							   .settings = &settings };
	scoped(sources_release) struct sources sources = { .listing = &listing };
	scoped(vec_free) struct shown_spots shown = { 0 };

	settings.source = settings.assembly = true;
	listing_build(&listing);
	json_open(json, "listings", '[');
	vec_each(function, &listing.functions) {
		json_open(json, NULL, '{');
		json_count(json, "function",
			   page_data_function(data, profile, function->image, function->name,
					      function->defined_in));
		put_function(&sources, function, &shown, json);
		json_close(json, '}');
	}
	json_close(json, ']');
	vec_sort(&shown, by_address);
	scoped(free_pointer) uint32_t *spots = ecalloc(profile->locations.len, sizeof(*spots));

	vec_each(bucket, &sums.buckets) {
		const struct location *location = &profile->locations.at[bucket->location];
		struct shown_spot key = { .image = location->image, .address = location->address };
		size_t after = FIRST_WHERE(i, shown.len, by_address(&shown.at[i], &key) > 0);

		spots[bucket->location] = after ? shown.at[after - 1].number + 1 : 0;
	}
	page_data_add_spots(data, profile, spots);
	set_release(&sums.buckets);
}
