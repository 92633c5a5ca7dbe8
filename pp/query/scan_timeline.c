#include "pp/query/scan_timeline.h"

#include "libbase/text/text.h"
#include "libdb/write/timeline.h"
#include "pp/scan/slices.h"

struct timeline_scan {
	struct scanner scanner;
	struct db_timeline *timeline;
	struct db_range range;
	sample_fn *visit; /* NULL while the profile is being loaded */
	void *context;
};

static bool wants_slice(void *context, const struct db_tables *tables)
{
	const struct timeline_scan *ts = context;

	return selects_slice_and_host(&ts->scanner.profile->query->selection, ts->range, tables,
				      tables->slices.at);
}

/* A timeline sample has a thread and a CPU, even where its context does not. */
static bool selects_sample(const struct profile *profile, const struct db_slice *slice,
			   const struct db_sample *sample)
{
	const struct selection *selection = &profile->query->selection;
	int64_t wall = sample_wall_time(slice, sample);

	return wall >= selection->range.since && wall < selection->range.until &&
	       selects_task(selection, sample->tid, sample->cpu);
}

static uint32_t sample_context(struct scan *scan, uint32_t number)
{
	struct db_context context = scan->segment->tables.contexts.at[number];
	const struct selection *selection = &scan->scanner->profile->query->selection;

	if (scan->contexts[number] == UNSEEN) {
		context.tid = selection->tids.len ? *selection->tids.at + 1 : 0;
		context.cpu = selection->cpus.len ? (uint32_t)*selection->cpus.at + 1 : 0;
		scan->contexts[number] = scan_context(scan, context);
	}
	return scan->contexts[number];
}

static void deliver_sample(const struct timeline_scan *ts, struct scan *scan,
			   const struct db_samples *samples, struct timed_sample sample,
			   const struct locator *locators)
{
	static const struct db_detail none;
	struct profile *profile = ts->scanner.profile;

	if (!ts->visit) {
		profile_add_bucket(profile,
				   (struct bucket){ sample.context, sample.location,
						    .count = { 1, sample.stored->weight } });
		return;
	}
	if (!profile->locations.at[sample.location].selected)
		return;
	sample.slice = scan->segment->tables.slices.at;
	sample.flags = scan->segment->tables.setups.at[sample.slice->setup].flags;
	sample.detail =
		sample.stored->detail ? &samples->details.at[sample.stored->detail - 1] : &none;
	sample.data_image =
		sample.detail->data_image ? locators[sample.detail->data_image - 1].image + 1 : 0;
	sample.bytes = sample.detail->size ? cursor_over(samples->bytes.data + sample.detail->bytes,
							 sample.detail->size)
					   : cursor_over(NULL, 0);
	ts->visit(ts->context, &sample);
}

static void scan_timeline_slice(void *context, struct db_segment *segment,
				const struct db_samples *samples)
{
	struct timeline_scan *ts = context;
	scoped(scan_release) struct scan scan = { .scanner = &ts->scanner, .segment = segment };
	const struct db_tables *from = &scan.segment->tables;
	scoped(free_pointer) struct locator *locators =
		ecalloc(from->images.len, sizeof(*locators));

	if (!ts->visit)
		slices_take(&ts->scanner, ts->range, from, 0, db_span_of(from, from->slices.at));
	scan_begin_contexts(&scan);
	scan_note_damage(&ts->scanner, scan_frames(&scan));
	for (uint32_t image = 0; image < from->images.len; image++)
		locators[image] =
			locator_for(&scan, image,
				    db_symbol_cache_get(scan.segment->cache,
							db_text(from, from->images.at[image].id)));
	vec_each(stored, samples) {
		struct timed_sample sample = { .stored = stored,
					       .context = sample_context(&scan, stored->context) };

		if (sample.context == LEFT_OUT ||
		    !selects_sample(ts->scanner.profile, from->slices.at, stored))
			continue;
		struct call place =
			locator_place(&locators[stored->image], stored->address, stored->caller);

		sample.location = place.location;
		sample.caller = place.caller;
		deliver_sample(ts, &scan, samples, sample, locators);
	}
}

void timeline_visit(struct timeline_scan *ts, sample_fn *visit, void *context)
{
	scoped(texts_release) struct texts damage = { 0 };

	ts->visit = visit;
	ts->context = context;
	db_timeline_read(ts->timeline, wants_slice, scan_timeline_slice, ts, &damage);
	vec_each(text, &damage)
		scan_note_damage(&ts->scanner, error_corrupt("%s", *text));
}

struct error *timeline_query_run(const struct query *query, struct symbolizer *symbolizer,
				 struct profile *profile, struct timeline_scan **out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	unsigned keys = query_scan_keys(query) | BY_SYMBOL | BY_ADDRESS | BY_LABELS;
	struct timeline_scan *ts = *out = ecalloc(1, sizeof(*ts));

	profile->query = query;
	ts->scanner =
		(struct scanner){ .profile = profile, .keys = keys, .notes = symbolizer->notes };
	TRY(scan_open(profile, query->selection.range, &snapshot));
	ts->range = db_snapshot_range(snapshot);
	TRY(db_timeline_open(query->selection.directory, ts->range.run, &ts->timeline));
	timeline_visit(ts, NULL, NULL);
	profile->coverage.flags_all |= DB_HAS_THREADS | DB_HAS_CPUS;
	return query_complete(profile, keys, symbolizer);
}

void timeline_scan_free(struct timeline_scan *ts)
{
	if (!ts)
		return;
	scanner_release(&ts->scanner);
	db_timeline_close(ts->timeline);
	free(ts);
}

struct error *timeline_check_held(const struct timeline_scan *ts)
{
	const struct profile *profile = ts->scanner.profile;
	scoped(texts_release) struct texts ignored_notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &ignored_notes };
	const struct selection *selection = &profile->query->selection;
	struct query query = { .selection = { selection->database, selection->directory, ts->range,
					      .events = selection->events,
					      .hosts = selection->hosts },
			       .needs.keys = BY_IMAGE };
	scoped(profile_release) struct profile rows = { 0 };
	uint64_t held = 0;
	uint64_t all = 0;

	/* A daemon may have added slices since the timeline was read. */
	if (profile->coverage.slices)
		query.selection.range.until =
			MIN(query.selection.range.until, profile->coverage.end);
	TRY(query_run(&query, &symbolizer, &rows));
	vec_each(event, &profile->events)
		held += streq(profile_text(profile, event->name), DB_OFF_CPU) ? 0
									      : event->all.samples;
	vec_each(event, &rows.events)
		all += streq(profile_text(&rows, event->name), DB_OFF_CPU) ? 0 : event->all.samples;
	if (all && !profile->coverage.slices)
		return error_remedy(
			error_failed("%s has no timeline for these samples", selection->database),
			"collect with '--timeline', or for c2c with '--memory'; or import a perf.data");
	if (held < all)
		texts_add(
			ts->scanner.notes,
			"the timeline holds only %s of the %s samples in this range; see --timeline-size",
			show_count(held).text, show_count(all).text);
	return NULL;
}
