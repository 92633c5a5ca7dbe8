#include "libdb/write/clock_steps.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/read/segment.h"

#define SMALLEST_LEAP MINUTE

void db_leaps_note(struct db_leaps *leaps, const struct db_tables *tables)
{
	vec_each(slice, &tables->slices) {
		const struct db_setup *setup = &tables->setups.at[slice->setup];
		const char *boot_id = db_text(tables, setup->boot_id);
		int64_t offset;
		int64_t size;

		if ((setup->flags & DB_IMPORTED) ||
		    __builtin_sub_overflow(slice->start, slice->monotonic, &offset))
			continue;
		if (*boot_id && streq(boot_id, leaps->boot_id) &&
		    !__builtin_sub_overflow(offset, leaps->offset, &size) &&
		    (size > SMALLEST_LEAP || size < -SMALLEST_LEAP))
			vec_add(leaps, { leaps->slice, size });
		snprintf(leaps->boot_id, sizeof(leaps->boot_id), "%s", boot_id);
		leaps->slice = MAX(leaps->slice, slice->last);
		leaps->offset = offset;
		leaps->end = slice->end;
	}
}

void db_leaps_load(struct db_leaps *leaps, int dir, const struct db_manifest *manifest)
{
	vec_each(epoch, &manifest->epochs) {
		scoped(fd_close) int its = -1;
		scoped(db_part_release) struct db_part part = { 0 };

		if (!failed(dir_open(dir, db_epoch_path(epoch->number).text, &its)) &&
		    !failed(db_part_open_epoch(its, epoch->number, &part)))
			db_leaps_note(leaps, &part.tables);
	}
}

int64_t db_leapt_since(const struct db_leaps *leaps, const struct db_epoch *epoch)
{
	double sum = 0;

	vec_each(leap, leaps)
		sum += leap->after_slice >= epoch->last_slice ? (double)leap->size : 0;
	return (int64_t)MIN(MAX(sum, 0), (double)(INT64_MAX / 4));
}
