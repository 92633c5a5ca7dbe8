#include "pp/query/scan_timeline.h"

#include "libbase/text/text.h"
#include "libdb/write/timeline.h"
#include "pp/query/scan_segment.h"

struct tick_scan {
	struct profile *profile;
	tick_fn *visit; /* NULL while the profile is being loaded */
	void *context;
	unsigned needs;
};

static bool wants_slice(void *context, const struct db_tables *tables)
{
	const struct tick_scan *ts = context;

	return selects_slice_and_host(&ts->profile->query->selection, ts->profile->tick_range,
				      tables, tables->slices.at);
}

/* A tick knows its thread and its CPU, even where its context does not. */
static bool selects_tick(const struct profile *profile, const struct db_slice *slice,
			 const struct db_tick *tick)
{
	const struct selection *selection = &profile->query->selection;
	int64_t wall = tick_wall_time(slice, tick);

	return wall >= selection->range.since && wall < selection->range.until &&
	       selects_task(selection, tick->tid, tick->cpu);
}

static uint32_t tick_context(struct scan *scan, uint32_t number)
{
	struct db_context context = scan->part.tables.contexts.at[number];
	const struct selection *selection = &scan->profile->query->selection;

	if (scan->contexts[number] == UNSEEN) {
		context.tid = selection->tids.len ? *selection->tids.at + 1 : 0;
		context.cpu = selection->cpus.len ? (uint32_t)*selection->cpus.at + 1 : 0;
		scan->contexts[number] = scan_context(scan, context);
	}
	return scan->contexts[number];
}

static void deliver_tick(const struct tick_scan *ts, struct scan *scan,
			 const struct db_ticks *ticks, struct tick tick,
			 const struct placer *placers)
{
	static const struct db_detail none;
	struct profile *profile = ts->profile;

	if (!ts->visit) {
		struct cell key = { .context = tick.context, .place = tick.place };
		uint32_t cell = set_place(&profile->cells, &key, offsetof(struct cell, count));

		count_add(&profile->cells.at[cell].count, (struct count){ 1, tick.stored->weight });
		return;
	}
	if (!profile->places.at[tick.place].selected)
		return;
	tick.caller = scan->calls ? scan->calls[tick.stored->caller] : 0;
	tick.slice = scan->part.tables.slices.at;
	tick.flags = scan->part.tables.setups.at[tick.slice->setup].flags;
	tick.detail = tick.stored->detail ? &ticks->details.at[tick.stored->detail - 1] : &none;
	tick.data_image =
		tick.detail->data_image ? placers[tick.detail->data_image - 1].image + 1 : 0;
	tick.bytes = tick.detail->size ? cursor_over(ticks->bytes.data + tick.detail->bytes,
						     tick.detail->size)
				       : cursor_over(NULL, 0);
	ts->visit(ts->context, &tick);
}

static void scan_slice_of_ticks(void *context, struct db_part *part, const struct db_ticks *ticks)
{
	const struct tick_scan *ts = context;
	struct profile *profile = ts->profile;
	scoped(scan_release) struct scan scan = { .profile = profile,
						  .needs = ts->needs,
						  .part = *part };
	const struct db_tables *from = &scan.part.tables;
	scoped(free_pointer) struct placer *placers = ecalloc(from->images.len, sizeof(*placers));

	*part = (struct db_part){ 0 };
	if (!ts->visit)
		scan_slices(&scan, profile->tick_range);
	scan_begin_contexts(&scan);
	if (scan.needs & NEED_STACKS)
		scan_note_damage(profile, scan_frames(&scan));
	for (uint32_t image = 0; image < from->images.len; image++)
		placers[image] =
			placer_for(&scan, image,
				   db_symbol_cache_get(scan.part.cache,
						       db_text(from, from->images.at[image].id)));
	vec_each(stored, ticks) {
		struct tick tick = { .stored = stored,
				     .context = tick_context(&scan, stored->context) };

		if (tick.context == LEFT_OUT || !selects_tick(profile, from->slices.at, stored))
			continue;
		tick.place = placer_place(&placers[stored->image], stored->address);
		deliver_tick(ts, &scan, ticks, tick, placers);
	}
}

static void read_timeline(struct tick_scan ts)
{
	scoped(texts_release) struct texts damage = { 0 };

	db_timeline_read(ts.profile->timeline, wants_slice, scan_slice_of_ticks, &ts, &damage);
	vec_each(text, &damage)
		scan_note_damage(ts.profile, error_corrupt("%s", *text));
}

void ticks_visit(struct profile *profile, tick_fn *visit, void *context)
{
	read_timeline((struct tick_scan){ profile, visit, context, profile->tick_needs });
}

struct error *ticks_load(struct profile *profile, unsigned needs, struct db_range range)
{
	TRY(db_timeline_open(profile->query->selection.directory, range.run, &profile->timeline));
	profile->tick_range = range;
	profile->tick_needs = needs;
	read_timeline((struct tick_scan){ .profile = profile, .needs = needs });
	profile->coverage.flags_all |= DB_HAS_THREADS | DB_HAS_CPUS;
	return NULL;
}

struct error *ticks_check_held(struct profile *profile)
{
	const struct selection *selection = &profile->query->selection;
	struct query query = { .selection = { selection->database, selection->directory,
					      profile->tick_range, .events = selection->events,
					      .hosts = selection->hosts },
			       .needs = NEED_IMAGE };
	scoped(profile_release) struct profile rows = { 0 };
	uint64_t held = 0;
	uint64_t all = 0;

	/* A daemon may have gone on meanwhile. */
	if (profile->coverage.slices)
		query.selection.range.until =
			MIN(query.selection.range.until, profile->coverage.end);
	TRY(profile_load(&query, &rows));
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
			&profile->notes,
			"the timeline holds only %s of the %s samples in this range; see --timeline-size",
			show_count(held).text, show_count(all).text);
	return NULL;
}
