#include "libdb/merge/row_filter.h"

#include "libbase/clock.h"
#include "libbase/wait_kind.h"

/* Few polls see even a long wait for a lock, so its callers are rare only if its time is short. */
#define WAIT_OF_A_SAMPLE (10 * MILLISECOND)

enum role {
	COUNTED,
	ASIDE, /* its samples do not make the callers of the others rarer */
	HELD_UP,
};

static enum role role_of(const struct db_tables *tables, const struct db_context *context)
{
	const char *kind = db_text(tables, context->labels);

	if (!db_is_aside(tables, context->event))
		return COUNTED;
	return db_is_polled(tables, context->event) && !streq(kind, wait_kind_names[WAIT_IDLE]) &&
			       !streq(kind, wait_kind_names[WAIT_GO])
		       ? HELD_UP
		       : ASIDE;
}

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
				uint32_t image, const enum role *roles, bool *contexts)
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
		row_filter->counted += roles[row->context] == COUNTED ? row->samples : 0;
		call_counts_add(&row_filter->calls, row->caller,
				roles[row->context] == HELD_UP
					? MAX(row->samples, row->weight / WAIT_OF_A_SAMPLE)
					: row->samples);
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
	scoped(free_pointer) enum role *roles = ecalloc(tables->contexts.len, sizeof(*roles));

	for (size_t i = 0; i < tables->contexts.len; i++)
		roles[i] = role_of(tables, &tables->contexts.at[i]);
	row_filter->filter = filter;
	row_filter->images = ecalloc(tables->images.len, sizeof(bool));
	row_filter->calls = call_counts_for(&tables->frames);
	if (filter)
		ask_filter(row_filter, tables);
	for (uint32_t image = 0; image < tables->images.len; image++)
		TRY(count_rows(row_filter, segment, image, roles, contexts));
	free(row_filter->contexts);
	row_filter->contexts = TAKE(contexts);
	call_counts_sum(&row_filter->calls);
	row_filter->rare = rarity ? row_filter->counted / rarity : 0;
	for (size_t at = tables->frames.len; at; at--)
		row_filter->images[tables->frames.at[at - 1].image] |=
			row_filter_keeps_frame(row_filter, at);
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

static uint32_t pruned_frame(struct db_tables *to, uint32_t caller)
{
	struct db_image image = { .kind = DB_IMAGE_CUT,
				  .path = strpool_add(&to->strings, DB_PRUNED) };
	struct db_frame frame = { DB_NO_ADDRESS, set_intern(&to->images, &image), caller };

	if (caller && to->frames.at[caller - 1].image == frame.image)
		return caller;
	return set_intern(&to->frames, &frame) + 1;
}

uint32_t *row_filter_copy_frames(struct row_filter *row_filter, struct db_tables *to,
				 struct db_tables *from, const uint32_t *images)
{
	uint32_t *callers = ecalloc((size_t)from->frame_count + 1, sizeof(*callers));

	for (size_t at = 1; at <= from->frames.len; at++) {
		struct db_frame frame = from->frames.at[at - 1];

		frame.image = images[frame.image];
		frame.caller = callers[frame.caller];
		if (row_filter_keeps_frame(row_filter, at))
			callers[at] = set_intern(&to->frames, &frame) + 1;
		else if (row_filter->calls.reached[at])
			callers[at] = pruned_frame(to, frame.caller);
	}
	call_counts_release(&row_filter->calls);
	set_release(&from->frames); /* the frames can be loaded again */
	return callers;
}
