#include "libdb/write/clock_steps.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/read/segment.h"

#define SMALLEST_STEP MINUTE

void db_clock_steps_note(struct db_clock_steps *clock_steps, const struct db_tables *tables)
{
	vec_each(slice, &tables->slices) {
		const struct db_setup *setup = &tables->setups.at[slice->setup];
		const char *boot_id = db_text(tables, setup->boot_id);
		int64_t offset;
		int64_t size;

		if ((setup->flags & DB_IMPORTED) ||
		    __builtin_sub_overflow(slice->start, slice->monotonic, &offset))
			continue;
		if (*boot_id && streq(boot_id, clock_steps->boot_id) &&
		    !__builtin_sub_overflow(offset, clock_steps->offset, &size) &&
		    (size > SMALLEST_STEP || size < -SMALLEST_STEP))
			vec_add(clock_steps, { clock_steps->slice, size });
		snprintf(clock_steps->boot_id, sizeof(clock_steps->boot_id), "%s", boot_id);
		clock_steps->slice = MAX(clock_steps->slice, slice->last);
		clock_steps->offset = offset;
		clock_steps->end = slice->end;
	}
}

void db_clock_steps_load(struct db_clock_steps *clock_steps, int dir,
			 const struct db_manifest *manifest)
{
	vec_each(epoch, &manifest->epochs) {
		scoped(fd_close) int epoch_dir = -1;
		scoped(db_segment_release) struct db_segment segment = { 0 };

		if (!failed(dir_open(dir, db_epoch_path(epoch->number).text, &epoch_dir)) &&
		    !failed(db_segment_open_epoch(epoch_dir, epoch->number, &segment)))
			db_clock_steps_note(clock_steps, &segment.tables);
	}
}

int64_t db_clock_stepped_since(const struct db_clock_steps *clock_steps,
			       const struct db_epoch *epoch)
{
	double sum = 0;

	vec_each(step, clock_steps)
		sum += step->after_slice >= epoch->last_slice ? (double)step->size : 0;
	return (int64_t)MIN(MAX(sum, 0), (double)(INT64_MAX / 4));
}
