#include "pp/query/scan.h"

#include "pp/query/binary.h"
#include "pp/query/scanning.h"
#include "pp/query/ticks.h"
#include "pp/query/when.h"

void scan_release(struct scan *scan)
{
	db_part_release(&scan->part);
	free(scan->moments);
	free(scan->contexts);
	free(scan->calls);
}

static struct event_total *event_named(struct profile *profile, const struct db_tables *from,
				       uint32_t name)
{
	struct event_total key = { .name = db_copy_text(&profile->tables, from, name) };
	uint32_t event = set_place(&profile->events, &key, sizeof(key.name));

	return &profile->events.at[event];
}

static void add_coverage(struct profile *profile, const struct db_tables *from,
			 const struct db_slice *slice)
{
	struct coverage *coverage = &profile->coverage;
	uint32_t setup = db_copy_setup(&profile->tables, from, from->setups.at[slice->setup]);
	const struct db_setup *copy = &profile->tables.setups.at[setup];

	if (!coverage->slices++) {
		coverage->start = slice->start;
		coverage->flags_all = copy->flags;
		coverage->setup = *copy;
	}
	coverage->several_runs |= coverage->setup.run != copy->run;
	coverage->setup = *copy;
	coverage->flags_any |= copy->flags;
	coverage->flags_all &= copy->flags;
	coverage->start = MIN(coverage->start, slice->start);
	coverage->end = MAX(coverage->end, slice->end);
	coverage->covered += slice->covered;
	coverage->longest = MAX(coverage->longest, slice->end - slice->start);
	coverage->rolled_up |= from->level != DB_LEVEL_SEALED;
	for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
		coverage->counters[i] += slice->counters[i];
}

static uint32_t moment_of(struct scan *scan, const struct db_slice *slice)
{
	struct profile *profile = scan->profile;
	struct moment key = { .host = scan->needs & NEED_HOST ? profile->coverage.setup.host : 0 };

	if (scan->needs & NEED_TIME)
		key.time = step_start(slice->start, profile->query->step);
	uint32_t moment = set_place(&profile->moments, &key, offsetof(struct moment, covered));

	profile->moments.at[moment].covered += slice->covered;
	return moment;
}

/* Whether it is the one event of its slice that is set against the kernel's accounting. */
static bool is_accounted(const struct db_tables *from, const struct db_tally *tally)
{
	const struct db_tally *first = &from->tallies.at[db_first_tally(from, tally->slice)];

	while (first < tally && (!first->cpu_ns || (first->flags & DB_EVENT_PARTIAL)))
		first++;
	return first == tally && !(tally->flags & DB_EVENT_PARTIAL) &&
	       !streq(db_text(from, tally->event), DB_OFF_CPU);
}

static void add_tally(struct scan *scan, const struct db_tally *tally)
{
	const struct db_tables *from = &scan->part.tables;
	const struct db_slice *slice = &from->slices.at[tally->slice];

	if (slice->counters[DB_WATCHED_KNOWN] && is_accounted(from, tally))
		scan->profile->coverage.accounted_ns += tally->cpu_ns;
	if (!selects_tally(&scan->profile->query->selection, from, tally))
		return;
	struct event_total *event = event_named(scan->profile, from, tally->event);

	event->flags =
		event->frequency || event->period ? event->flags & tally->flags : tally->flags;
	event->enabled_ns += tally->enabled_ns;
	event->running_ns += tally->running_ns;
	event->rate_varies |=
		(event->frequency || event->period) &&
		(event->frequency != tally->frequency || event->period != tally->period);
	event->frequency = tally->frequency;
	event->period = tally->period;
	count_add(&event->all, (struct count){ tally->samples + tally->omitted, tally->weight });
	event->cpu_ns += tally->cpu_ns;
	event->covered += slice->covered;
	event->throttled += tally->throttled;
	event->skipped += tally->skipped;
	for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
		event->lost[cause] += tally->lost[cause];
}

bool scan_slices(struct scan *scan, struct db_range range)
{
	const struct db_tables *from = &scan->part.tables;
	bool any = false;

	scan->moments = ecalloc(from->slices.len, sizeof(uint32_t));
	for (size_t i = 0; i < from->slices.len; i++) {
		scan->moments[i] = LEFT_OUT;
		if (!selects_slice(range, from, &from->slices.at[i]))
			continue;
		add_coverage(scan->profile, from, &from->slices.at[i]);
		scan->moments[i] = moment_of(scan, &from->slices.at[i]);
		any = true;
	}
	vec_each(tally, &from->tallies) {
		if (scan->moments[tally->slice] != LEFT_OUT)
			add_tally(scan, tally);
	}
	return any;
}

/* On first use: a short range touches few of an epoch's contexts. */
uint32_t scan_context(struct scan *scan, struct db_context context)
{
	const struct db_tables *from = &scan->part.tables;
	unsigned needs = scan->needs;

	if (!selects_context(&scan->profile->query->selection, from, &context))
		return LEFT_OUT;
	event_named(scan->profile, from, context.event);
	context.app = needs & NEED_APP ? context.app : 0;
	context.comm = needs & NEED_COMM ? context.comm : 0;
	context.cgroup = needs & NEED_CGROUP ? context.cgroup : 0;
	context.pid = needs & NEED_PID ? context.pid : 0;
	context.tid = needs & NEED_TID ? context.tid : 0;
	context.labels = needs & NEED_TICKS ? context.labels : 0;
	context.cpu = needs & NEED_CPU ? context.cpu : 0;
	return db_copy_context(&scan->profile->tables, from, context);
}

struct placer placer_for(struct scan *scan, uint32_t image, const struct symtab *symbols)
{
	struct profile *profile = scan->profile;
	struct placer placer = { .scan = scan, .symbols = symbols, .place = LEFT_OUT };

	placer.image = db_copy_image(&profile->tables, &scan->part.tables,
				     scan->part.tables.images.at[image]);
	placer.keeps_unnamed = symbols && binary_may_name_more(profile, placer.image);
	return placer;
}

uint32_t placer_place(struct placer *placer, uint64_t address)
{
	struct profile *profile = placer->scan->profile;
	const struct symbol *symbol = placer->symbol;

	if (placer->symbols && !(symbol && symbol_covers(symbol, address)))
		symbol = symtab_find(placer->symbols, address);
	if (!(placer->scan->needs & NEED_ADDRESS))
		address = symbol ? symbol->start : placer->keeps_unnamed ? address : DB_NO_ADDRESS;
	if (placer->place != LEFT_OUT && placer->address == address)
		return placer->place;
	struct place key = { .address = address, .image = placer->image };
	uint32_t known =
		symbol && symbol == placer->symbol ? profile->places.at[placer->place].raw_name : 0;

	placer->place = set_place(&profile->places, &key, offsetof(struct place, line));
	placer->symbol = symbol;
	placer->address = address;
	if (symbol && !profile->places.at[placer->place].raw_name)
		place_name(&profile->places.at[placer->place], symbol,
			   known ? known
				 : strpool_add(&profile->tables.strings,
					       symtab_name(placer->symbols, symbol)));
	return placer->place;
}

static struct error *scan_image(struct scan *scan, uint32_t image)
{
	struct profile *profile = scan->profile;
	struct db_image_reader reader;
	struct cell key = { .place = LEFT_OUT };
	uint32_t cell = 0;

	TRY(db_part_open_image(&scan->part, image, scan->needs & NEED_SYMBOL, &reader));
	struct placer placer = placer_for(scan, image, reader.symbols);

	while (row_reader_next(&reader.rows)) {
		const struct db_row *row = &reader.rows.row;
		uint32_t *context = &scan->contexts[row->context];

		if (scan->moments[row->slice] == LEFT_OUT)
			continue;
		if (*context == UNSEEN)
			*context = scan_context(scan, scan->part.tables.contexts.at[row->context]);
		if (*context == LEFT_OUT)
			continue;
		struct cell next = { .context = *context,
				     .place = placer_place(&placer, row->address),
				     .caller = scan->calls ? scan->calls[row->caller] : 0,
				     .moment = scan->moments[row->slice] };

		if (memcmp(&next, &key, offsetof(struct cell, count)) != 0) {
			key = next;
			cell = set_place(&profile->cells, &key, offsetof(struct cell, count));
		}
		count_add(&profile->cells.at[cell].count,
			  (struct count){ row->samples, row->weight });
	}
	return db_part_close_image(&scan->part, image, &reader);
}

void scan_note_damage(struct profile *profile, struct error *err)
{
	if (!err)
		return;
	profile->coverage.partial = true;
	texts_add_once(&profile->notes,
		       "%s/%s; it is left out, so the totals are partial; see 'everprof check'",
		       profile->query->selection.database, err->text);
	error_free(err);
}

struct error *scan_frames(struct scan *scan)
{
	const struct db_tables *from = &scan->part.tables;
	struct profile *profile = scan->profile;

	scan->calls = ecalloc((size_t)from->frame_count + 1, sizeof(uint32_t));
	TRY(db_part_load_frames(&scan->part));
	scoped(free_pointer) struct db_row *sorted = db_frames_by_address(from);
	scoped(free_pointer) uint32_t *places = ecalloc(from->frames.len, sizeof(uint32_t));

	for (size_t next = 0; next < from->frames.len;) {
		uint32_t image = sorted[next].image;
		struct db_image_reader reader;
		struct error *err = db_part_open_image(&scan->part, image, true, &reader);
		struct placer placer = placer_for(scan, image, err ? NULL : reader.symbols);

		for (; next < from->frames.len && sorted[next].image == image; next++)
			places[sorted[next].caller] = placer_place(&placer, sorted[next].address);
		scan_note_damage(profile,
				 err ? err : db_part_close_image(&scan->part, image, &reader));
	}
	for (size_t i = 0; i < from->frames.len; i++) {
		struct call call = { places[i], scan->calls[from->frames.at[i].caller] };

		scan->calls[i + 1] = set_intern(&profile->calls, &call) + 1;
	}
	return NULL;
}

void scan_begin_contexts(struct scan *scan)
{
	size_t count = scan->part.tables.contexts.len;

	scan->contexts = ecalloc(count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		scan->contexts[i] = UNSEEN;
}

static void scan_part(struct profile *profile, unsigned needs, struct db_view *view, size_t index)
{
	scoped(scan_release) struct scan scan = { .profile = profile, .needs = needs };
	const struct db_tables *from = &scan.part.tables;
	struct error *err = db_view_open_part(view, index, &scan.part);

	if (err || !scan_slices(&scan, db_view_range(view))) {
		scan_note_damage(profile, err);
		return;
	}
	scan_begin_contexts(&scan);
	if (needs & NEED_STACKS)
		scan_note_damage(profile, scan_frames(&scan));
	for (uint32_t image = 0; image < from->images.len; image++) {
		if (((needs & NEED_CALL_SITES) && from->frame_count) ||
		    selects_image(&profile->query->selection, from, &from->images.at[image]))
			scan_note_damage(profile, scan_image(&scan, image));
	}
}

struct error *scan_database(struct profile *profile, unsigned needs)
{
	const struct selection *selection = &profile->query->selection;
	scoped(db_view_closep) struct db_view *view = NULL;

	struct db_range range = selection->range;

	range.totals_suffice = !(needs & ~(unsigned)(NEED_APP | NEED_TIME | NEED_HOST)) &&
			       !selection_needs_detail(selection);
	TRY(db_view_open(selection->directory, range, &view));
	profile->last_run = db_view_manifest(view)->last_run;
	vec_each(epoch, &db_view_manifest(view)->epochs)
		profile->has_daemon_history |= epoch->run == DB_DAEMON_RUN;
	if (needs & NEED_TICKS)
		return ticks_load(profile, needs, db_view_range(view));
	vec_each(damage, db_view_damage(view))
		scan_note_damage(profile, error_corrupt("%s", *damage));
	for (size_t i = 0; i < db_view_part_count(view); i++) {
		size_t notes = profile->notes.len;

		scan_part(profile, needs, view, i);
		if (profile->notes.len > notes && db_view_part_is_gone(view, i))
			return error_remedy(
				error_failed(
					"samples were deleted from %s while they were being read",
					selection->database),
				"run the command again");
	}
	return NULL;
}
