#include "pp/scan/scan_rows.h"

static bool is_same_place(const struct db_row *a, const struct db_row *b)
{
	return a->address == b->address && a->caller == b->caller;
}

static struct error *scan_image(struct scan *scan, uint32_t image)
{
	struct profile *profile = scan->scanner->profile;
	struct db_image_reader reader;
	const struct db_row *row = &reader.rows.row;
	struct db_row last = { .caller = UINT32_MAX };
	struct bucket key = { .location = LEFT_OUT };
	struct call place = { 0 };
	uint32_t bucket = 0;

	TRY(db_segment_open_image(scan->segment, image, scan->scanner->keys & BY_SYMBOL, &reader));
	struct locator locator = locator_for(scan, image, reader.symbols);

	while (locator_skip(&locator, &reader.rows) && row_reader_next(&reader.rows)) {
		if (!locator_wants(&locator, row) || scan->time_steps[row->slice] == LEFT_OUT ||
		    !scan_has_context(scan, row->context))
			continue;
		if (!is_same_place(row, &last))
			place = locator_place(&locator, row->address, row->caller);
		last = *row;
		struct bucket next = { .context = scan->contexts[row->context],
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
	return db_segment_close_image(scan->segment, image, &reader);
}

void scan_rows(struct scanner *scanner, struct db_segment *segment, const uint32_t *time_steps)
{
	scoped(scan_release) struct scan scan = { scanner, segment, .time_steps = time_steps };

	if (!scan_selects_any_context(&scan))
		return;
	scan_begin_contexts(&scan);
	scan_note_damage(scanner, scan_frames(&scan));
	for (uint32_t image = 0; image < segment->tables.images.len; image++) {
		if (scan_needs_image(&scan, image))
			scan_note_damage(scanner, scan_image(&scan, image));
	}
}
