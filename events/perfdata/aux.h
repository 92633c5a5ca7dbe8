/* Joins a recording's buffers of SPE packets, and cuts them into records. */
#pragma once

#include "events/perfdata/container.h"

/* Set `context` and `on_record`, and leave the rest zero. */
struct aux_streams {
	void *context;
	/* `from` says on which CPU or in which thread the record was taken. */
	struct error *(*on_record)(void *context, const struct spe_record *record,
				   const struct perf_aux *from);

	uint64_t broken;  /* incomplete records */
	uint64_t unknown; /* packets of unknown kinds */

	/* Private. */
	struct intmap by_number;
};

MUST_USE struct error *aux_streams_feed(struct aux_streams *streams, const struct perf_aux *piece);
/* Delivers the records that were held back. Call it after the last buffer. */
MUST_USE struct error *aux_streams_finish(struct aux_streams *streams);
void aux_streams_release(struct aux_streams *streams);
