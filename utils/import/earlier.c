#include "utils/import/earlier.h"

#include "libdb/read/snapshot.h"

uint32_t imports_find(const char *database, const char *identity, struct numbers *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	uint32_t whole = 0;

	if (failed(db_snapshot_open(database, DB_EVERYTHING, &snapshot)))
		return 0;
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		scoped(db_segment_release) struct db_segment segment = { 0 };
		const struct db_epoch *epoch = db_snapshot_epoch(snapshot, i);

		if ((epoch && epoch->run == DB_DAEMON_RUN) ||
		    failed(db_snapshot_open_segment(snapshot, i, &segment)))
			continue;
		vec_each(setup, &segment.tables.setups) {
			if (!streq(db_text(&segment.tables, setup->boot_id), identity))
				continue;
			if (!out->len || out->at[out->len - 1] != setup->run)
				vec_add(out, setup->run);
			whole = setup->flags & DB_IMPORT_ENDS ? setup->run : whole;
		}
	}
	return whole;
}
