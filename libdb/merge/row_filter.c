#include "libdb/merge/row_filter.h"

static void ask_filter(struct row_filter *row_filter, const struct db_tables *tables)
{
	const struct db_filter *filter = row_filter->filter;

	row_filter->slices = ecalloc(tables->slices.len, sizeof(bool));
	row_filter->contexts = ecalloc(tables->contexts.len, sizeof(bool));
	row_filter->handles = ecalloc(tables->images.len, sizeof(uint32_t));
	for (size_t i = 0; i < tables->slices.len; i++)
		row_filter->slices[i] =
			filter->slice(filter->context, tables, &tables->slices.at[i]);
	for (size_t i = 0; i < tables->contexts.len; i++)
		row_filter->contexts[i] =
			filter->who(filter->context, tables, &tables->contexts.at[i]);
	for (size_t i = 0; i < tables->images.len; i++)
		row_filter->handles[i] =
			filter->image(filter->context, tables, &tables->images.at[i]);
}

static struct error *count_rows(struct row_filter *row_filter, const struct db_segment *segment,
				uint32_t image, bool *contexts)
{
	struct db_image_reader reader;

	if (row_filter->filter && row_filter->handles[image] == DB_LEFT_OUT)
		return NULL;
	TRY(db_segment_open_image(segment, image, false, &reader));
	while (row_reader_next(&reader.rows)) {
		const struct db_row *row = &reader.rows.row;

		if (!row_filter_passes(row_filter, row))
			continue;
		row_filter->images[image] = contexts[row->context] = true;
		call_counts_add(&row_filter->calls, row->caller, row->samples);
	}
	return db_segment_close_image(segment, image, &reader);
}

struct error *row_filter_prepare(struct row_filter *row_filter, const struct db_segment *segment,
				 const struct db_filter *filter, uint64_t rarity)
{
	const struct db_tables *tables = &segment->tables;

	if (!filter && (!rarity || !tables->frames.len))
		return NULL;
	scoped(free_pointer) bool *contexts = ecalloc(tables->contexts.len, sizeof(bool));

	row_filter->filter = filter;
	row_filter->images = ecalloc(tables->images.len, sizeof(bool));
	row_filter->calls = call_counts_for(&tables->frames);
	if (filter)
		ask_filter(row_filter, tables);
	for (uint32_t image = 0; image < tables->images.len; image++)
		TRY(count_rows(row_filter, segment, image, contexts));
	free(row_filter->contexts);
	row_filter->contexts = TAKE(contexts);
	call_counts_sum(&row_filter->calls);
	row_filter->rare = rarity ? row_filter->calls.reached[0] / rarity : 0;
	for (size_t at = tables->frames.len; at; at--)
		row_filter->images[tables->frames.at[at - 1].image] |=
			row_filter->calls.reached[at] >= MAX(row_filter->rare, 1);
	return NULL;
}

void row_filter_release(struct row_filter *row_filter)
{
	free(row_filter->slices);
	free(row_filter->contexts);
	free(row_filter->images);
	free(row_filter->handles);
	call_counts_release(&row_filter->calls);
	*row_filter = (struct row_filter){ 0 };
}
