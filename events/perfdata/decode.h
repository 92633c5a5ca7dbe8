/* Finds the event of each record in a perf.data, and makes the decoded record look like a live one.
 */
#pragma once

#include "events/perfdata/facts.h"

enum perf_outcome {
	PERF_USED,
	PERF_NEEDLESS, /* a known record with nothing that a profile needs */
	PERF_UNKNOWN,
	PERF_MALFORMED,
};

struct perf_reading {
	uint64_t id, value;
};

struct perf_branch {
	uint64_t from, to;
};

/* Valid until the next record is decoded into it. All zeroes is ready for use. */
struct perf_decoded {
	struct record record;
	struct perf_attr *attr;
	bool has_time;
	bool is_kernels;      /* the record maps kernel memory */
	bool is_lost_summary; /* a final total of lost or skipped samples */
	/* The counters that a sample has read, if any. It then counts as one sample of each counter
	 * that has advanced. */
	VEC(struct perf_reading) readings;
	/* The last branches that a sample's thread took, newest first; see perf_has_branches(). */
	VEC(struct perf_branch) branches;

	/* Private. */
	char build_id[PERF_BUILD_ID_TEXT];
	struct buf chain, registers;
};

/* Whether the samples list every taken branch. A list of calls alone, or a call stack, does not say
 * which code ran between its entries. */
bool perf_has_branches(const struct perf_attr *attr);
/* `bytes` is one record with its header. */
enum perf_outcome perf_decode(const struct perf_facts *facts, struct cursor bytes,
			      struct perf_decoded *out);
void perf_decoded_release(struct perf_decoded *decoded);
