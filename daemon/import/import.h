/* Feeds a recording through the tracker into a database, as one run with a timeline. */
#pragma once

#include "daemon/import/binaries.h"
#include "libdb/write/writer.h"

struct import_job {
	struct perf_recording *recording; /* loaded, and with samples */
	const struct binaries_options *options;
	const char *label, *identity; /* the run's `command` and `boot_id` */
	struct texts *notes;
	void (*progress)(uint64_t done, uint64_t total);

	uint64_t samples; /* how many samples were stored */
};

/* The caller must seal the log afterwards. */
MUST_USE struct error *import_recording(struct import_job *job, struct db_writer *writer);
