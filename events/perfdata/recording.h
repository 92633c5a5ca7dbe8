/* A perf.data as records in time order. It is read in two passes, because what describes the
 * records may follow them, and SPE records come much later than their neighbours in time. */
#pragma once

#include "events/perfdata/aux.h"
#include "events/perfdata/decode.h"
#include "events/perfdata/spool.h"

struct perf_recording {
	/* Valid after loading. */
	struct perf_facts facts;
	struct perf_container container;
	int64_t first_sample, last_sample, last_record;
	uint64_t records;     /* how many will be replayed */
	uint32_t highest_cpu; /* plus one */
	bool lacks_cpus;      /* some samples do not name their CPU */

	/* Private. */
	struct spool *spool;
	struct aux_streams aux;
	struct perf_decoded decoded;
	struct buf fetched;
	SET(struct passed_over) passed_over;
	SET(struct perf_counter) counters;
	uint64_t foreign_aux;
	int64_t previous_time, mapped_at;
	bool told_of_loss;
};

#define PERF_RECORDING_NONE ((struct perf_recording){ .container.fd = -1 })

/* Reads and sorts the records. What was skipped is described in `notes`. The struct must not move
 * afterwards. */
MUST_USE struct error *perf_recording_load(struct perf_recording *recording, const char *path,
					   void (*progress)(uint64_t done, uint64_t total),
					   struct texts *notes);
/* Visits the records in time order. Call it only once. A sample carries its attr's `event`, and is
 * visited once for each counter that it has read. */
MUST_USE struct error *perf_recording_replay(struct perf_recording *recording,
					     struct error *(*visit)(void *context,
								    struct perf_decoded *decoded),
					     void *context);
void perf_recording_release(struct perf_recording *recording);
