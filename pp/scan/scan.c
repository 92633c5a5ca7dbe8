#include "pp/scan/scan.h"

#include "pp/scan/plan.h"
#include "pp/scan/prune.h"

static struct error *scan_image(struct scan *scan, uint32_t image)
{
	struct profile *profile = scan->scanner->profile;
	struct db_image_reader reader;
	struct bucket key = { .location = LEFT_OUT };
	uint32_t bucket = 0;

	TRY(db_segment_open_image(&scan->segment, image, scan->scanner->keys & BY_SYMBOL, &reader));
	struct locator locator = locator_for(scan, image, reader.symbols);

	while (row_reader_next(&reader.rows)) {
		const struct db_row *row = &reader.rows.row;
		uint32_t *context = &scan->contexts[row->context];

		if (scan->time_steps[row->slice] == LEFT_OUT)
			continue;
		if (*context == UNSEEN)
			*context =
				scan_context(scan, scan->segment.tables.contexts.at[row->context]);
		if (*context == LEFT_OUT)
			continue;
		struct call place = locator_place(&locator, row->address, row->caller);
		struct bucket next = { .context = *context,
				       .location = place.location,
				       .caller = place.caller,
				       .time_step = scan->time_steps[row->slice] };

		if (memcmp(&next, &key, offsetof(struct bucket, count)) != 0) {
			key = next;
			bucket = set_find_or_add(&profile->buckets, &key,
						 offsetof(struct bucket, count));
		}
		count_add(&profile->buckets.at[bucket].count,
			  (struct count){ row->samples, row->weight });
	}
	return db_segment_close_image(&scan->segment, image, &reader);
}

static void scan_segment(struct scanner *scanner, struct db_snapshot *snapshot, size_t index)
{
	const struct profile *profile = scanner->profile;
	scoped(scan_release) struct scan scan = { .scanner = scanner };
	const struct db_tables *from = &scan.segment.tables;
	struct error *err = plan_open_segment(scanner, snapshot, index, &scan.segment);

	if (err || !scan_slices(&scan, db_snapshot_range(snapshot)) ||
	    profile->query->needs.totals_only) {
		scan_note_damage(scanner, err);
		return;
	}
	scan_begin_contexts(&scan);
	scan_note_damage(scanner, scan_frames(&scan));
	bool needs_all_images = (profile->query->needs.call_sites && from->frame_count) ||
				scan_moves_samples(&scan);

	for (uint32_t image = 0; image < from->images.len; image++) {
		if (needs_all_images ||
		    selects_image(&profile->query->selection, from, &from->images.at[image]))
			scan_note_damage(scanner, scan_image(&scan, image));
	}
}

struct error *scan_database(struct profile *profile, unsigned keys, struct texts *notes)
{
	const struct selection *selection = &profile->query->selection;
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(scanner_release) struct scanner scanner = { profile, keys, notes, { 0 } };
	struct pruner pruner = { .profile = profile };

	TRY(scan_open(profile, selection->range, &snapshot));
	vec_each(damage, db_snapshot_damage(snapshot))
		scan_note_damage(&scanner, error_corrupt("%s", *damage));
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		size_t said = notes->len;

		scan_segment(&scanner, snapshot, i);
		if (!selection->symbols.len)
			prune_if_due(&pruner);
		if (notes->len > said && db_snapshot_segment_is_gone(snapshot, i))
			return error_remedy(
				error_failed(
					"samples were deleted from %s while they were being read",
					selection->database),
				"run the command again");
	}
	if (!selection->symbols.len)
		prune_finish(&pruner);
	return NULL;
}
