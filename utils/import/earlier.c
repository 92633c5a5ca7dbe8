#include "utils/import/earlier.h"

#include "libdb/read/snapshot.h"

uint32_t imports_find(const char *database, const char *identity, struct numbers *out)
{
	scoped(db_view_closep) struct db_view *view = NULL;
	uint32_t whole = 0;

	if (failed(db_view_open(database, DB_EVERYTHING, &view)))
		return 0;
	for (size_t i = 0; i < db_view_part_count(view); i++) {
		scoped(db_part_release) struct db_part part = { 0 };
		const struct db_epoch *epoch = db_view_epoch(view, i);

		if ((epoch && epoch->run == DB_DAEMON_RUN) ||
		    failed(db_view_open_part(view, i, &part)))
			continue;
		vec_each(setup, &part.tables.setups) {
			if (!streq(db_text(&part.tables, setup->boot_id), identity))
				continue;
			if (!out->len || out->at[out->len - 1] != setup->run)
				vec_add(out, setup->run);
			whole = setup->flags & DB_IMPORT_ENDS ? setup->run : whole;
		}
	}
	return whole;
}
