#include "pp/scan/scan_rows.h"

/* Rows are taken in batches, so that the memory which they will need can be fetched ahead. */
#define BATCH 128

static bool is_same_place(const struct db_row *a, const struct db_row *b)
{
	return a->address == b->address && a->caller == b->caller;
}

/* Returns how many selected rows it has read; fewer than BATCH only at the end. */
static size_t read_batch(struct locator *locator, struct row_reader *reader, struct db_row *rows)
{
	struct scan *scan = locator->scan;
	const struct db_row *row = &reader->row;
	size_t count = 0;

	while (count < BATCH && locator_skip(locator, reader) && row_reader_next(reader)) {
		if (!locator_wants(locator, row) || scan->time_steps[row->slice] == LEFT_OUT ||
		    !scan_has_context(scan, row->context))
			continue;
		struct db_row *last = count ? &rows[count - 1] : NULL;

		if (last && is_same_place(row, last) && row->context == last->context &&
		    scan->time_steps[row->slice] == scan->time_steps[last->slice]) {
			last->samples += row->samples;
			last->weight += row->weight;
			continue;
		}
		if (scan->stacks)
			__builtin_prefetch(&scan->stacks[row->caller]);
		rows[count++] = *row;
	}
	return count;
}

static void add_batch(struct locator *locator, const struct db_row *rows, size_t count)
{
	const struct scan *scan = locator->scan;
	struct bucket buckets[BATCH];
	struct call place = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct db_row *row = &rows[i];

		if (!i || !is_same_place(row, row - 1))
			place = locator_place(locator, row->address, row->caller);
		buckets[i] = (struct bucket){ scan->contexts[row->context],
					      place.location,
					      place.caller,
					      scan->time_steps[row->slice],
					      { row->samples, row->weight } };
	}
	profile_add_buckets(scan->scanner->profile, buckets, count);
}

static struct error *scan_image(struct scan *scan, uint32_t image)
{
	struct db_image_reader reader;
	struct db_row rows[BATCH];

	TRY(db_segment_open_image(scan->segment, image, scan->scanner->keys & BY_SYMBOL, &reader));
	struct locator locator = locator_for(scan, image, reader.symbols);

	for (size_t count = BATCH; count == BATCH;) {
		count = read_batch(&locator, &reader.rows, rows);
		add_batch(&locator, rows, count);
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
