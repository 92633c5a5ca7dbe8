/* Finds the event of each record in a perf.data, and makes the decoded record look like a live one.
 */
#pragma once

#include "events/perfdata/facts.h"

enum perf_outcome {
	PERF_USED,
	PERF_NEEDLESS, /* it is understood, and says nothing that a profile holds */
	PERF_UNKNOWN,
	PERF_MALFORMED,
};

struct perf_reading {
	uint64_t id, value;
};

/* Valid until the next record is decoded into it. All zeroes is ready for use. */
struct perf_decoded {
	struct record record;
	struct perf_attr *attr;
	bool has_time;
	bool is_kernels;      /* of a mapping */
	bool is_lost_summary; /* a count at the end: of earlier losses, or else of samples that the
				 kernel skipped */
	/* Where a sample has read counters, it is one of each of those that has moved. */
	VEC(struct perf_reading) readings;

	/* Private. */
	char build_id[PERF_BUILD_ID_TEXT];
	struct buf chain, registers;
};

/* `bytes` is one record with its header. */
enum perf_outcome perf_decode(const struct perf_facts *facts, struct cursor bytes,
			      struct perf_decoded *out);
void perf_decoded_release(struct perf_decoded *decoded);
