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
	struct spe_area spe; /* for an SPE event, the samples are here and not in the ring */
	uint64_t sample_type;
	uint32_t cpu;
	uint32_t event;
	uint64_t lost; /* the sum of its RECORD_LOSTs */
	uint64_t throttled;
	uint64_t samples;
	uint64_t weight;  /* the total weight of those samples */
	size_t copy;	  /* the bytes of stack in each of its samples */
	uint64_t drained; /* for the sampler: the ring's tail after the last drain */
	/* The weight for samples that state no period or a wrong one; 0 to use the stated period.
	 * `period` applies from `period_changed` on, and `former_period` before. */
	uint64_t period, former_period;
	int64_t period_changed;
	bool is_gapless;  /* a timer that should take a sample in every period */
	bool has_samples; /* else it has mapping records */
	bool has_returns; /* its records say when off-cpu threads run again */
	bool is_shed;	  /* its samples lack the stack copies that were asked for */
	bool spills;	  /* a sample that finds this ring full goes to the next stream's */
	bool is_crowded;  /* the ring was nearly full when it was last read */
	bool was_full;	  /* the ring has been full since the sampler cleared this flag */
	/* A stream that `borrows` takes its stacks from the stream before it, which `lends`. The
	 * lender has the same samples with stacks, as far as it had room, and delivers none
	 * itself. */
	bool borrows;
	bool lends;

	/* Private to the merge. */
	bool gap_is_known;
	struct buf pieces; /* for the next sample, in the form of `sample.pieces` */
	size_t last_piece; /* where in them the last begins */
	struct record next;
	size_t next_size; /* 0 when this round has no more */
	int64_t last_time;
};

struct record_sink {
	void *context;
	void (*record)(void *context, const struct record *record);
	/* Called after a RECORD_LOST, when mapping records are missing. The sink finds the current
	 * state another way, and returns the time at which that state was valid. Mapping records
	 * before that time are dropped. */
	int64_t (*gap)(void *context);
	/* Called before the rings get their room back. It may be NULL. */
	void (*end_round)(void *context);
};

enum mapping_news {
	NO_RECORDS,
	FAMILIAR_FILES, /* only files seen before, or records other than mappings */
	NEW_FILE,
};

/* All zeroes is ready for use. */
struct merge {
	VEC(struct waiting_record) waiting;
	struct buf bytes;
	int64_t known_from;
	uint64_t arrivals, resynced_at;
	struct intmap familiar; /* the files that have been mapped, by a hash of device and inode */
	uint64_t new_files;
	bool looks_ahead; /* until it first does, no files are noted */
};

/* Delivers the records stamped up to `horizon`, which must not lie in the future. */
void merge_drain(struct merge *merge, struct stream *streams, size_t count, int64_t horizon,
		 const struct record_sink *sink);
/* Takes in the mapping records without delivering them, which costs far less than a drain. */
enum mapping_news merge_look_ahead(struct merge *merge, struct stream *streams, size_t count);
void merge_release(struct merge *merge);
