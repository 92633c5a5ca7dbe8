#include "pp/time/stretches.h"

#include "libbase/clock.h"
#include "pp/profile/selection.h"

static struct stretch_of_time *stretch_for(struct stretches *held, const struct db_segment *segment,
					   const struct db_slice *slice)
{
	const struct db_tables *tables = &segment->tables;
	const struct db_setup *setup = &tables->setups.at[slice->setup];
	struct stretch_of_time next = { .start = slice->start,
					.run = setup->run,
					.level = tables->level };

	next.boot_id = strpool_add(&held->strings, db_text(tables, setup->boot_id));
	next.command = strpool_add(&held->strings, db_text(tables, setup->command));
	if (held->stretches.len) {
		struct stretch_of_time *last = &held->stretches.at[held->stretches.len - 1];

		if (last->end == next.start && last->run == next.run &&
		    last->boot_id == next.boot_id && last->level == next.level)
			return last;
	}
	return vec_add(&held->stretches, next);
}

static void add_cutback(struct stretches *held, const struct db_slice *slice, enum db_counter cause)
{
	struct cutback *last =
		held->cutbacks.len ? &held->cutbacks.at[held->cutbacks.len - 1] : NULL;

	if (!last || last->cause != cause || last->end != slice->start)
		last = vec_add(&held->cutbacks,
			       { .start = slice->start, .cause = cause, .slice = slice->last });
	last->end = slice->end;
	last->length = duration_sum(last->length,
				    (int64_t)MIN(slice->counters[cause], (uint64_t)slice->covered));
}

static void add_segment(struct stretches *held, const struct db_segment *segment,
			struct db_range range)
{
	const struct db_tables *tables = &segment->tables;

	for (uint32_t i = 0; i < tables->slices.len; i++) {
		const struct db_slice *slice = &tables->slices.at[i];

		if (!selects_slice(range, tables, slice))
			continue;
		struct stretch_of_time *stretch = stretch_for(held, segment, slice);

		stretch->end = slice->end;
		stretch->last_slice = slice->last;
		stretch->covered = duration_sum(stretch->covered, slice->covered);
		stretch->resolution = MAX(stretch->resolution, slice->end - slice->start);
		for (size_t at = db_first_stats(tables, i); at < db_first_stats(tables, i + 1);
		     at++) {
			if (db_is_aside(tables, tables->event_stats.at[at].event))
				continue;
			stretch->samples += tables->event_stats.at[at].samples;
			for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
				stretch->lost += tables->event_stats.at[at].lost[cause];
		}
		for (enum db_counter cause = DB_CPU_LIMIT_BY_SAMPLES;
		     cause <= DB_MEMORY_LIMIT_BY_OTHER; cause++) {
			if (slice->counters[cause])
				add_cutback(held, slice, cause);
		}
		if (slice->mark)
			vec_add(&held->marks,
				{ strpool_add(&held->strings, db_text(tables, slice->mark)),
				  slice->end, slice->last });
	}
}

struct error *stretches_load(const char *database, struct db_range range, struct stretches *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;

	TRY(db_snapshot_open(database, range, &snapshot));
	vec_each(damage, db_snapshot_damage(snapshot))
		texts_add(&out->damage, "%s", *damage);
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		scoped(db_segment_release) struct db_segment segment = { 0 };

		if (!error_to_note(db_snapshot_open_segment(snapshot, i, &segment), &out->damage))
			add_segment(out, &segment, db_snapshot_range(snapshot));
	}
	return NULL;
}

void stretches_release(struct stretches *held)
{
	strpool_release(&held->strings);
	vec_release(&held->stretches);
	vec_release(&held->marks);
	vec_release(&held->cutbacks);
	texts_release(&held->damage);
}
