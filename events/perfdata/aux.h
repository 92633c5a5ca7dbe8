/* Joins a recording's buffers of SPE packets, and cuts them into records. */
#pragma once

#include "events/perfdata/container.h"

/* Set the first two, and leave the rest zero. */
struct aux_streams {
	void *context;
	/* `from` says on which CPU or in which thread it was taken. */
	struct error *(*on_record)(void *context, const struct spe_record *record,
				   const struct perf_aux *from);

	uint64_t broken;  /* records */
	uint64_t unknown; /* packets */

	/* Private. */
	struct intmap by_number;
};

MUST_USE struct error *aux_streams_feed(struct aux_streams *streams, const struct perf_aux *piece);
/* Delivers what was held back. */
MUST_USE struct error *aux_streams_finish(struct aux_streams *streams);
void aux_streams_release(struct aux_streams *streams);
