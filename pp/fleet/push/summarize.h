/* Makes the summaries that a fleet lacks. ClickHouse does the summing. A summary's rows are written
 * first, then checked, and then committed, so it is safe to interrupt this or to run it twice. */
#pragma once

#include "pp/fleet/server/schema.h"

/* Set `client`, `cluster` and `notes`, and leave the rest zero. */
struct summarizer {
	struct client *client;
	const char *cluster; /* the cluster in which to create the tables, or NULL */
	struct texts *notes;

	uint64_t made;
	bool has_tables;
	struct fleet_facts facts;
	SET(uint64_t) seen; /* the days and periods that later rounds skip, until they change */
};

/* Summarizes all beats, hours and days that end by `until`. It is safe to call again after a
 * failure. */
MUST_USE struct error *summarizer_run(struct summarizer *summarizer, int64_t until);
void summarizer_release(struct summarizer *summarizer);
