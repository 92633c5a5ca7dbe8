/* Verifying a database, and repairing it without deleting anything. */
#pragma once

#include "libdb/read/snapshot.h"

/* All zeroes is empty. */
struct db_findings {
	struct texts damage; /* each names a file */
	struct texts repairs;
	uint64_t epochs, records, images, samples; /* how many were verified */
};

/* Reads everything. It changes nothing, and works beside a daemon. */
MUST_USE struct error *db_check(const char *path, struct db_findings *out);
/* Rebuilds a lost manifest, and moves what is damaged to damaged/. It needs the writer's lock. */
MUST_USE struct error *db_repair(const char *path, struct db_findings *out);
void db_findings_release(struct db_findings *findings);

/* Checks one epoch. Adds its damage to `out`, and the paths of the damaged files to `files`. */
void db_check_epoch(int db, const struct db_epoch *epoch, struct db_findings *out,
		    struct texts *files);
/* Like db_check_epoch(), for everything under summaries/ and under images/. */
void db_check_summaries(int db, const struct db_manifest *manifest, struct db_findings *out,
			struct texts *files);
void db_check_images(int db, struct db_findings *out, struct texts *files);
