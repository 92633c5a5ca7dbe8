#include "pp/query/advice.h"

#include <math.h>

#include "libbase/intmap.h"
#include "libbase/text/text.h"
#include "pp/format/reasons.h"
#include "pp/profile/language.h"
#include "pp/query/run.h"
#include "pp/time/format.h"

#define ENOUGH_SAMPLES 200
#define NOTABLE_PERCENT 1.0
#define LARGE_PERCENT 10
#define MAX_ADVISED 2 /* images with a note of their own */
#define MAX_NAMED 5
#define LATE_PERCENT 10

static void put_hottest(const struct profile *held, const char *key, const char *title,
			struct buf *out)
{
	scoped(groups_release) struct groups groups = { 0 };
	scoped(texts_release) struct texts names = { 0 };
	struct key_list keys = { 0 };

	error_free(keys_parse(key, &keys));
	groups_build(held, &keys, &groups);
	vec_each(group, &groups) {
		const char *name = profile_text(held, (uint32_t)group->values[1]);

		if (*name && names.len <= MAX_NAMED)
			texts_add_once(&names, "%s",
				       keys.at[1]->type == KEY_PATH ? path_base(name) : name);
	}
	for (size_t i = 0; i < names.len; i++)
		buf_printf(out, "%s%s", i ? ", " : title, i < MAX_NAMED ? names.at[i] : "and more");
	if (!names.len)
		buf_printf(out, "%snone", title);
}

/* Lists the hottest values of applications, images, and the other keys that were selected by. */
static void put_what_there_is(const struct profile *held, const struct selection *selection,
			      struct buf *out)
{
	const struct {
		size_t given;
		const char *key, *title;
	} keys[] = {
		{ 1, "app", "; applications: " },
		{ 1, "image", "; images: " },
		{ selection->units.len, "unit", "; units: " },
		{ selection->cgroups.len, "cgroup", "; cgroups: " },
		{ selection->containers.len, "container", "; containers: " },
		{ selection->pods.len, "pod", "; pods: " },
		{ selection->namespaces.len, "namespace", "; namespaces: " },
		{ selection->titles.len, "title", "; titles: " },
		{ selection->comms.len, "comm", "; threads: " },
		{ selection->symbols.len, "symbol", "; symbols: " },
	};

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (keys[i].given)
			put_hottest(held, keys[i].key, keys[i].title, out);
	}
}

/* Reads only the manifest, because the database may hold months of samples. */
static void describe_database(const struct profile *profile, struct texts *notes)
{
	const struct selection *selection = &profile->query->selection;
	scoped(buf_release) struct buf text = { 0 };
	struct db_range held = { 0 };

	if (failed(selection->source
			   ? selection->source->held(selection->source, &held)
			   : db_held_range(selection->directory, selection->range.run, &held)) ||
	    held.since > held.until) {
		texts_add(
			notes, "%s holds no samples%s; %s", selection->database,
			profile->last_run ? " in that run" : "",
			selection->source
				? "'everprof push' sends them"
				: "a daemon's samples arrive at the end of each slice, or on 'everprof flush'");
		return;
	}
	put_time_range(&text, held.since, held.until);
	texts_add(notes, "no samples in that range%s; %s holds %s",
		  selection->hosts.len ? " from such a host" : "", selection->database,
		  buf_text(&text));
}

static void put_how_to_collect(const char *event, struct buf *out)
{
	buf_printf(out, "; to collect %s, ", event);
	if (db_is_usage(event))
		buf_puts(out, "run 'everprof start'; a recording or a fleet does not have it");
	else if (streq(event, DB_OFF_CPU))
		buf_puts(
			out,
			"give '--waiting on' to 'everprof start', or '-e off-cpu' to 'everprof record'");
	else
		buf_printf(out, "give '-e %s' to 'everprof start' or 'everprof record'", event);
}

static void describe_range(const struct profile *profile, struct texts *notes)
{
	const struct selection *selection = &profile->query->selection;
	struct query query = { .selection = { .database = selection->database,
					      .directory = selection->directory,
					      .range = selection->range,
					      .source = selection->source,
					      .frames = selection->frames },
			       .needs.keys = BY_APP | BY_IMAGE | selection_keys(selection) |
					     (selection->symbols.len ? BY_SYMBOL : 0) };
	scoped(profile_release) struct profile held = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	scoped(texts_release) struct texts ignored_notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &ignored_notes };

	if (failed(query_run(&query, &symbolizer, &held)))
		return;
	put_time_range(&text, held.coverage.start, held.coverage.end);
	if (!profile_samples(&held)) {
		texts_add(notes, "no samples: sampling was on from %s, but %s", buf_text(&text),
			  held.events.len && !event_is_time(&held, held.events.at) &&
					  !(held.events.at->flags & DB_EVENT_CYCLES)
				  ? "the event did not occur, or too seldom"
				  : "nothing that it watched ran long enough");
		return;
	}
	vec_each(event, &held.events)
		buf_printf(&text, ", %s samples of %s", show_count(event->all.samples).text,
			   profile_text(&held, event->name));
	put_what_there_is(&held, selection, &text);
	if ((selection->events.len || selection->waits) && !profile->events.len)
		put_how_to_collect(selection->waits ? DB_OFF_CPU : *selection->events.at, &text);
	texts_add(notes, "no samples match; %s holds %s", selection->database, buf_text(&text));
}

static void advise_on_goroutines(const struct profile *profile, struct texts *notes)
{
	uint32_t label = strpool_find(&profile->tables.strings, wait_kind_names[WAIT_GO]);

	for (size_t i = 0; label && i < profile->buckets.len; i++) {
		if (bucket_context(profile, &profile->buckets.at[i])->labels != label)
			continue;
		texts_add_once(
			notes,
			"a goroutine that waits for a channel, a mutex or the network has no thread, so it is not shown; only its system calls are, and Go's parked threads count as 'go'");
		return;
	}
}

void advise_on_samples(const struct profile *profile, struct texts *notes)
{
	uint64_t samples = profile_samples(profile);
	bool has_rate = profile->events.len != 1 || profile->events.at->frequency ||
			profile->events.at->period;

	advise_on_goroutines(profile, notes);
	if (!profile->coverage.slices)
		describe_database(profile, notes);
	else if (!samples && profile->events.len == 1 && !profile->events.at->all.samples &&
		 db_is_usage(profile_text(profile, profile->events.at->name)))
		texts_add(notes, "%s was recorded in this range, and no service had any",
			  profile_text(profile, profile->events.at->name));
	else if (!samples)
		describe_range(profile, notes);
	else if (samples < ENOUGH_SAMPLES && !profile_events_are(profile, DB_EVENT_EXHAUSTIVE))
		/* The margin is the 95% confidence interval of a 50% share. */
		texts_add(
			notes,
			"only %" PRIu64
			" sample%s, too few to trust: a share may be off by %.0f points; select more, %s",
			samples, plural(samples), 98 / sqrt((double)samples),
			has_rate ? "sample for longer, or raise --frequency"
				 : "or sample for longer");
}

struct lacking {
	uint32_t image;
	struct count all, names,
		lines; /* the last two count shown samples without names or lines */
	bool has_lines;
};

static int by_lack(const void *left, const void *right)
{
	const struct lacking *a = left;
	const struct lacking *b = right;

	return COMPARE(MAX(b->names.samples, b->lines.samples),
		       MAX(a->names.samples, a->lines.samples));
}

static void advise_on_image(const struct profile *profile, struct texts *notes,
			    const struct lacking *lacking, uint64_t notable)
{
	const struct db_image *image = &profile->tables.images.at[lacking->image];
	const char *name = path_base(image_path(profile, lacking->image));
	bool lacks_names = lacking->names.samples >= notable;
	bool lacks_lines = lacking->lines.samples >= notable && !lacking->has_lines;

	if (profile->query->selection.source && image->kind == DB_IMAGE_ELF &&
	    (lacks_names || lacks_lines))
		texts_add_once(
			notes,
			"%s was pushed without %s: give its hosts the debug package, or DEBUGINFOD_URLS",
			name, lacks_names ? "all of its symbols" : "lines");
	else if (lacks_names && (profile->coverage.flags_all & DB_IMPORTED) && !image->id &&
		 image->kind != DB_IMAGE_UNKNOWN)
		texts_add_once(
			notes, "%s has no symbols: %s", name,
			image->kind == DB_IMAGE_JIT
				? "run 'perf inject --jit' on the recording, and import its output"
				: "import again with --sysroot, --vmlinux, --kallsyms or --buildid-dir");
	else if (lacks_names && image_without_names(image))
		texts_add_once(notes, "%s has no symbols%s: %s", name,
			       lacking->names.samples < lacking->all.samples
				       ? " for some of its code"
				       : "",
			       image_without_names(image));
	else if (lacks_lines && !image_without_code(image) && !(image->flags & DB_IMAGE_HAS_LINES))
		texts_add_once(notes, "%s has %s", name, image_without_lines(image));
}

/* A timer that comes due while interrupts are off fires in one of these functions. */
static bool enables_interrupts(const char *name)
{
	static const char *const prefixes[] = { "_raw_spin_unlock_irq",	 "_raw_read_unlock_irq",
						"_raw_write_unlock_irq", "finish_task_switch",
						"arch_local_irq_",	 "handle_softirqs",
						"__do_softirq" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		if (text_after(name, prefixes[i]))
			return true;
	}
	return false;
}

static void advise_on_interrupts(const struct profile *profile, struct texts *notes)
{
	uint64_t all = profile_samples(profile);
	uint64_t late = 0;

	if (all < ENOUGH_SAMPLES || profile->events.len != 1 ||
	    !(profile->events.at->flags & DB_EVENT_TIME) ||
	    !event_is_time(profile, profile->events.at))
		return;
	vec_each(bucket, &profile->buckets) {
		if (db_image_is_kernels(location_image(profile, bucket->location)) &&
		    enables_interrupts(profile_text(
			    profile, profile->locations.at[bucket->location].raw_name)))
			late += bucket->count.samples;
	}
	if (100 * late >= LATE_PERCENT * all)
		texts_add_once(
			notes,
			"%.0f%% of the samples are where the kernel turns interrupts back on, and belong to code that ran before; with hardware counters, '-e cycles' shows which",
			100.0 * (double)late / (double)all);
}

static bool is_in_rows(const struct profile *profile, const struct bucket *bucket,
		       const struct key_list *keys, const struct intmap *rows)
{
	uint64_t hash = 0;

	for (size_t i = 1; i < keys->len; i++)
		hash = key_is_remark(keys->at[i])
			       ? hash
			       : hash_word(hash, keys->at[i]->get(profile, bucket));
	return intmap_get(rows, hash);
}

/* Indexes rows by the hash of their values, without the event, which a row may have several of. */
static void index_rows(const struct groups *rows, struct intmap *out)
{
	vec_each(row, rows) {
		uint64_t hash = 0;

		for (size_t i = 1; i < rows->keys->len; i++)
			hash = key_is_remark(rows->keys->at[i]) ? hash
								: hash_word(hash, row->values[i]);
		intmap_put(out, hash, out); /* any value will do */
	}
}

static void count_lacking(const struct profile *profile, const struct groups *rows,
			  struct lacking *images)
{
	scoped(intmap_release) struct intmap shown = { 0 };
	struct needs needs = profile->query->needs;

	if (rows)
		index_rows(rows, &shown);
	vec_each(bucket, &profile->buckets) {
		const struct location *location = &profile->locations.at[bucket->location];
		struct lacking *image = &images[location->image];
		bool lacks_name =
			(needs.keys & BY_SYMBOL) && (!location->name || location->is_made_up);
		bool lacks_line = ((needs.keys & BY_LINE) || needs.inlining == INLINING_CHARGED) &&
				  !location->line;

		image->image = location->image;
		image->has_lines |= !lacks_line;
		count_add(&image->all, bucket->count);
		if ((!lacks_name && !lacks_line) ||
		    (rows && !is_in_rows(profile, bucket, rows->keys, &shown)))
			continue;
		if (lacks_name)
			count_add(&image->names, bucket->count);
		if (lacks_line)
			count_add(&image->lines, bucket->count);
	}
}

/* `images` are in order of their lack. */
static void advise_on_images(const struct profile *profile, const struct lacking *images,
			     size_t count, struct texts *notes)
{
	uint64_t all = profile_samples(profile);
	uint64_t notable = (uint64_t)((double)all * NOTABLE_PERCENT / 100) + 1;
	scoped(texts_release) struct texts advice = { 0 };
	scoped(texts_release) struct texts others = { 0 };
	scoped(buf_release) struct buf list = { 0 };
	uint64_t folded = 0;
	size_t own = 0;

	for (const struct lacking *image = images; image < images + count; image++) {
		uint64_t samples = MAX(image->names.samples, image->lines.samples);
		size_t before = advice.len;

		advise_on_image(profile, &advice, image, notable);
		if (advice.len == before)
			continue;
		if (!own ||
		    (own < MAX_ADVISED && 100 * (double)samples >= LARGE_PERCENT * (double)all)) {
			own++;
			continue;
		}
		folded += samples;
		texts_add_once(&others, "%s", path_base(image_path(profile, image->image)));
	}
	/* One other image takes a line either way. */
	for (size_t i = 0; i < own + (others.len == 1); i++)
		texts_add_once(notes, "%s", advice.at[i]);
	for (size_t i = 0; i < MIN(others.len, MAX_NAMED + 1); i++)
		buf_printf(&list, "%s%s", i ? ", " : "", i < MAX_NAMED ? others.at[i] : "and more");
	if (others.len > 1)
		texts_add_once(
			notes,
			"%zu more images lack %s for %.0f%% of the samples (%s); select one with --image to see its remedy",
			others.len,
			profile->query->needs.keys & BY_LINE ? "symbols or lines" : "symbols",
			100 * (double)folded / (double)all, buf_text(&list));
}

void advise_on_names(const struct profile *profile, struct texts *notes)
{
	advise_on_rows(profile, NULL, notes);
}

void advise_on_rows(const struct profile *profile, const struct groups *rows, struct texts *notes)
{
	size_t count = profile->tables.images.len;
	scoped(free_pointer) struct lacking *images = ecalloc(count, sizeof(*images));
	struct needs needs = profile->query->needs;

	count_lacking(profile, rows, images);
	qsort(images, count, sizeof(*images), by_lack);
	advise_on_images(profile, images, count, notes);
	advise_on_interrupts(profile, notes);
	if (profile->query->selection.frames == FRAMES_LANGUAGE && (needs.keys & BY_CODE) &&
	    profile->buckets.len && !profile_has_language(profile))
		texts_add_once(
			notes,
			"these samples have no language frames, so their native frames are shown");
}
