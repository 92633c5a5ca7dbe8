#include "libdb/merge/row_filter.h"

static void ask_filter(struct sieve *sieve, const struct db_tables *tables)
{
	const struct db_filter *filter = sieve->filter;

	sieve->slices = ecalloc(tables->slices.len, sizeof(bool));
	sieve->contexts = ecalloc(tables->contexts.len, sizeof(bool));
	sieve->handles = ecalloc(tables->images.len, sizeof(uint32_t));
	for (size_t i = 0; i < tables->slices.len; i++)
		sieve->slices[i] = filter->slice(filter->context, tables, &tables->slices.at[i]);
	for (size_t i = 0; i < tables->contexts.len; i++)
		sieve->contexts[i] = filter->who(filter->context, tables, &tables->contexts.at[i]);
	for (size_t i = 0; i < tables->images.len; i++)
		sieve->handles[i] = filter->image(filter->context, tables, &tables->images.at[i]);
}

static struct error *count_rows(struct sieve *sieve, const struct db_part *part, uint32_t image,
				bool *contexts)
{
	struct db_image_reader reader;

	if (sieve->filter && sieve->handles[image] == DB_LEFT_OUT)
		return NULL;
	TRY(db_part_open_image(part, image, false, &reader));
	while (row_reader_next(&reader.rows)) {
		const struct db_row *row = &reader.rows.row;

		if (!sieve_passes(sieve, row))
			continue;
		sieve->images[image] = contexts[row->context] = true;
		sieve->reached[row->caller] += row->samples;
	}
	return db_part_close_image(part, image, &reader);
}

struct error *sieve_prepare(struct sieve *sieve, const struct db_part *part,
			    const struct db_filter *filter, uint64_t rarity)
{
	const struct db_tables *tables = &part->tables;

	if (!filter && (!rarity || !tables->frames.len))
		return NULL;
	scoped(free_pointer) bool *contexts = ecalloc(tables->contexts.len, sizeof(bool));

	sieve->filter = filter;
	sieve->images = ecalloc(tables->images.len, sizeof(bool));
	sieve->reached = ecalloc(tables->frames.len + 1, sizeof(uint64_t));
	if (filter)
		ask_filter(sieve, tables);
	for (uint32_t image = 0; image < tables->images.len; image++)
		TRY(count_rows(sieve, part, image, contexts));
	free(sieve->contexts);
	sieve->contexts = TAKE(contexts);
	for (size_t at = tables->frames.len; at; at--)
		sieve->reached[tables->frames.at[at - 1].caller] += sieve->reached[at];
	sieve->rare = rarity ? sieve->reached[0] / rarity : 0;
	for (size_t at = tables->frames.len; at; at--)
		sieve->images[tables->frames.at[at - 1].image] |=
			sieve->reached[at] >= MAX(sieve->rare, 1);
	return NULL;
}

void sieve_release(struct sieve *sieve)
{
	free(sieve->slices);
	free(sieve->contexts);
	free(sieve->images);
	free(sieve->handles);
	free(sieve->reached);
	*sieve = (struct sieve){ 0 };
}
