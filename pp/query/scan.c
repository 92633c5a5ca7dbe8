#include "pp/query/scan.h"

#include "libbase/clock.h"
#include "libimage/naming.h"
#include "pp/query/coverage.h"
#include "pp/query/prune.h"
#include "pp/query/scan_segment.h"
#include "pp/query/scan_timeline.h"
#include "pp/symbolize/open_image.h"
#include "pp/time/format.h"

void scan_release(struct scan *scan)
{
	db_part_release(&scan->part);
	free(scan->moments);
	free(scan->contexts);
	free(scan->calls);
}

/* Just after the slice was added to the coverage, which was `before`. */
static void add_milestones(struct profile *profile, const struct coverage *before,
			   const struct db_slice *slice, uint32_t mark)
{
	const struct db_setup *setup = &profile->coverage.setup;
	bool goes_on = before->slices && before->setup.run == setup->run;

	if (goes_on && setup->run == DB_DAEMON_RUN && before->setup.boot_id != setup->boot_id)
		vec_add(&profile->milestones,
			{ MILESTONE_REBOOT, 0, setup->host, before->last_end, slice->start });
	else if (before->slices && slice->start - before->last_end >= SECOND)
		vec_add(&profile->milestones,
			{ MILESTONE_GAP, 0, setup->host, before->last_end, slice->start });
	if (mark)
		vec_add(&profile->milestones,
			{ MILESTONE_MARK, mark, setup->host, slice->end, slice->end });
}

/* Gives its moment. */
static uint32_t add_slice(struct scan *scan, uint32_t number)
{
	struct profile *profile = scan->profile;
	const struct db_tables *from = &scan->part.tables;
	const struct db_slice *slice = &from->slices.at[number];
	struct coverage before = profile->coverage;

	coverage_add_slice(profile, from, slice);
	add_milestones(profile, &before, slice, db_copy_text(&profile->tables, from, slice->mark));
	struct moment key = { .host = scan->needs & NEED_HOST ? profile->coverage.setup.host : 0 };

	if (scan->needs & NEED_TIME)
		key.time = step_start(slice->start, profile->query->step);
	if (scan->needs & NEED_SLICES)
		key.time = db_copy_slice(&profile->tables, from, number, false);
	return coverage_moment(profile, key, slice->start, slice->end, slice->covered);
}

bool scan_slices(struct scan *scan, struct db_range range)
{
	const struct db_tables *from = &scan->part.tables;
	bool any = false;

	scan->moments = ecalloc(from->slices.len, sizeof(uint32_t));
	for (size_t i = 0; i < from->slices.len; i++) {
		scan->moments[i] = LEFT_OUT;
		if (!selects_slice_and_host(&scan->profile->query->selection, range, from,
					    &from->slices.at[i]))
			continue;
		scan->moments[i] = add_slice(scan, (uint32_t)i);
		any = true;
	}
	vec_each(tally, &from->tallies) {
		if (scan->moments[tally->slice] != LEFT_OUT)
			coverage_add_tally(scan->profile, from, tally);
	}
	return any;
}

/* On first use: a short range touches few of an epoch's contexts. */
uint32_t scan_context(struct scan *scan, struct db_context context)
{
	const struct db_tables *from = &scan->part.tables;

	return selects_context(&scan->profile->query->selection, from, &context)
		       ? coverage_context(scan->profile, from, context, scan->needs)
		       : LEFT_OUT;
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

static bool keeps_addresses(struct placer *placer, const struct symbol *symbol)
{
	const struct strpool *detailed = placer->scan->profile->query->detailed;

	if (!(placer->scan->needs & NEED_ADDRESS))
		return false;
	if (detailed && symbol && symbol != placer->symbol) {
		const char *text = symtab_name(placer->symbols, symbol);
		scoped(free_pointer) char *name = estrndup(text, symbol_name_length(text));

		placer->is_detailed = strpool_find(detailed, name);
	}
	return !detailed || (symbol && placer->is_detailed);
}

uint32_t placer_place(struct placer *placer, uint64_t address)
{
	struct profile *profile = placer->scan->profile;
	const struct symbol *symbol = placer->symbol;

	if (placer->symbols && !(symbol && symbol_covers(symbol, address)))
		symbol = symtab_find(placer->symbols, address);
	if (!keeps_addresses(placer, symbol))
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

	if (err || !scan_slices(&scan, db_view_range(view)) || (needs & NEED_NO_CELLS)) {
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

	struct thinning thinning = { .profile = profile };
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
		if (!selection->symbols.len)
			thinning_continue(&thinning);
		if (profile->notes.len > notes && db_view_part_is_gone(view, i))
			return error_remedy(
				error_failed(
					"samples were deleted from %s while they were being read",
					selection->database),
				"run the command again");
	}
	if (!selection->symbols.len)
		thinning_finish(&thinning);
	return NULL;
}
