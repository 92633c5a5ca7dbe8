/* Lists each sample in time order, in the layout of `perf script` or as lines of JSON. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/query/scan_timeline.h"

#define SAMPLES_KEYS (BY_COMM | BY_PID | BY_IMAGE)

struct sample_listing {
	bool is_json;
	/* Appends a line for each packet of an SPE record; NULL to leave those out. */
	void (*describe_packets)(struct cursor record, int64_t time, struct buf *out);
	/* Called whenever `out` has grown large. It may empty `out`. */
	struct error *(*spill)(struct buf *out);
	struct buf *out;

	uint64_t with_packets; /* counts the listed samples that had packets */
};

/* Lists the samples, with stacks if the profile has them. */
MUST_USE struct error *samples_list(const struct profile *profile, struct timeline_scan *timeline,
				    struct sample_listing *listing);
