/* From a stream of SPE packets to samples: one for each record. */
#pragma once

#include "events/record/record.h"

#define SPE_EVENT "arm_spe"

/* Converts the counter's ticks to the time of the other records, as in perf_event_mmap_page. */
struct spe_clock {
	uint64_t shift, multiplier, zero;
	uint64_t cycles, mask; /* for a counter that wraps; otherwise the mask is 0 */
};

struct spe_record {
	struct cursor bytes; /* without the padding before it */
	size_t skipped;	     /* incomplete records before this one */
	size_t unknown;	     /* unknown packets in this record */
	bool has_pc, has_ticks, has_source, has_operation;
	uint32_t tid; /* or NO_PID */
	unsigned operation;
	uint64_t pc, data, ticks, events, source, latency, subclass; /* payloads */
};

/* Returns false, and leaves the cursor alone, where no whole record is left. */
bool spe_record_next(struct cursor *c, struct spe_record *out);
int64_t spe_time(const struct spe_clock *clock, uint64_t ticks);
/* Whether a core with this MIDR numbers its data sources as Arm's own designs do. */
bool spe_has_common_sources(uint64_t midr);
/* Fills in a sample, except for its time, CPU, event and weight. */
void spe_make_sample(const struct spe_record *spe, bool has_common_sources, struct record *out);
