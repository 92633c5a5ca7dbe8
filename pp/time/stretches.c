#include "pp/time/stretches.h"

#include "libbase/clock.h"
#include "pp/profile/selection.h"

static struct stretch_of_time *stretch_for(struct timeline *timeline, const struct db_part *part,
					   const struct db_slice *slice)
{
	const struct db_tables *tables = &part->tables;
	const struct db_setup *setup = &tables->setups.at[slice->setup];
	struct stretch_of_time next = { .start = slice->start,
					.run = setup->run,
					.level = tables->level };

	next.boot_id = strpool_add(&timeline->strings, db_text(tables, setup->boot_id));
	next.command = strpool_add(&timeline->strings, db_text(tables, setup->command));
	if (timeline->stretches.len) {
		struct stretch_of_time *last = &timeline->stretches.at[timeline->stretches.len - 1];

		if (last->end == next.start && last->run == next.run &&
		    last->boot_id == next.boot_id && last->level == next.level)
			return last;
	}
	return vec_add(&timeline->stretches, next);
}

static void add_part(struct timeline *timeline, const struct db_part *part, struct db_range range)
{
	const struct db_tables *tables = &part->tables;

	for (uint32_t i = 0; i < tables->slices.len; i++) {
		const struct db_slice *slice = &tables->slices.at[i];

		if (!selects_slice(range, tables, slice))
			continue;
		struct stretch_of_time *stretch = stretch_for(timeline, part, slice);

		stretch->end = slice->end;
		stretch->last_slice = slice->last;
		stretch->covered = duration_sum(stretch->covered, slice->covered);
		stretch->resolution = MAX(stretch->resolution, slice->end - slice->start);
		for (size_t at = db_first_tally(tables, i); at < db_first_tally(tables, i + 1);
		     at++) {
			stretch->samples += tables->tallies.at[at].samples;
			for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
				stretch->lost += tables->tallies.at[at].lost[cause];
		}
		if (slice->mark)
			vec_add(&timeline->marks,
				{ strpool_add(&timeline->strings, db_text(tables, slice->mark)),
				  slice->end, slice->last });
	}
}

struct error *timeline_load(const char *database, struct db_range range, struct timeline *out)
{
	scoped(db_view_closep) struct db_view *view = NULL;

	TRY(db_view_open(database, range, &view));
	vec_each(damage, db_view_damage(view))
		texts_add(&out->damage, "%s", *damage);
	for (size_t i = 0; i < db_view_part_count(view); i++) {
		scoped(db_part_release) struct db_part part = { 0 };

		if (!error_to_note(db_view_open_part(view, i, &part), &out->damage))
			add_part(out, &part, db_view_range(view));
	}
	return NULL;
}

void timeline_release(struct timeline *timeline)
{
	strpool_release(&timeline->strings);
	vec_release(&timeline->stretches);
	vec_release(&timeline->marks);
	texts_release(&timeline->damage);
}
