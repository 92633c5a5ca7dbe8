/* Puts the records of many rings into time order.
 *
 * A sample needs ordering only against mapping records (mmap, exec, fork, exit), not against other
 * samples. So mapping records, which are few, are copied and sorted, and samples are read in place
 * between them. */
#pragma once

#include <limits.h>

#include "events/spe/live.h"
#include "libbase/intmap.h"

/* An mmap record with the longest path, and the LOST record that may precede it. */
#define LARGEST_RECORD (PATH_MAX + 256)

struct stream {
	struct ring ring;
	struct spe_area spe; /* if it has one, the samples are there */
	uint64_t sample_type;
	uint32_t cpu;
	uint32_t event;
	uint64_t lost; /* the sum of its RECORD_LOSTs */
	uint64_t throttled;
	uint64_t samples;
	uint64_t weight;  /* of those samples */
	size_t copy;	  /* the bytes of stack in each of its samples */
	uint64_t drained; /* for the owner: its ring's tail, when that last looked */
	/* The weight of samples that state none or a wrong one, else 0: as it is since
	 * `period_changed`, and as it was before. */
	uint64_t period, former_period;
	int64_t period_changed;
	bool is_gapless;  /* a timer that owes a sample for every period that it counts */
	bool has_samples; /* else it has mapping records */
	bool has_returns; /* its records say when off-cpu threads run again */
	bool is_shed;	  /* its samples stand in for such */
	bool is_crowded;  /* it was nearly full when it was last read */
	bool was_full;	  /* at some time since the owner cleared this */
	/* The stream before this one has the same samples with their stacks, as far as it had room
	 * for them. It lends them to this one, and delivers none itself. */
	bool borrows;
	bool lends;

	/* Private to the merge. */
	bool gap_is_known;
	struct record next;
	size_t next_size; /* 0 when this round has no more */
	int64_t last_time;
};

struct record_sink {
	void *context;
	void (*record)(void *context, const struct record *record);
	/* Mapping records are missing from here on, as a RECORD_LOST has just said. The sink finds
	 * the present state another way, and gives the time as of which it knows it; mapping
	 * records before that are dropped. */
	int64_t (*gap)(void *context);
};

enum mapping_news {
	NO_RECORDS,
	FAMILIAR_FILES, /* or other records than mappings */
	NEW_FILE,
};

/* All zeroes is ready for use. */
struct merge {
	VEC(struct waiting_record) waiting;
	struct buf bytes;
	int64_t known_from;
	uint64_t arrivals, resynced_at;
	struct intmap familiar; /* the files that have been mapped, by a hash of their numbers */
};

/* Delivers the records stamped up to `horizon`, which must not lie in the future. */
void merge_drain(struct merge *merge, struct stream *streams, size_t count, int64_t horizon,
		 const struct record_sink *sink);
/* Takes in the mapping records without delivering them, which costs far less than a drain. */
enum mapping_news merge_look_ahead(struct merge *merge, struct stream *streams, size_t count);
void merge_release(struct merge *merge);
