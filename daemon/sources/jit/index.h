/* Which entries of a runtime's file held an address, and when. All zeroes is empty. */
#pragma once

#include "daemon/sources/frame_source.h"
#include "libimage/jit/jit.h"

#define JIT_MAX_ENTRIES 524288 /* past that, the oldest half is forgotten */
#define JIT_MAX_CANDIDATES 3

struct jit_index {
	/* Sorted by start. An entry without a timestamp gets the time at which it was read. */
	VEC(struct jit_entry) entries;
	VEC(uint64_t) reaches; /* the highest end among the entries up to each */
	bool is_timed;
	uint32_t times_forgotten;
};

/* What may have run at an address. */
struct jit_verdict {
	uint64_t start, end; /* the range that all candidates cover */
	/* Entries with different names, the latest first. More than one means that the address is
	 * ambiguous. */
	struct jit_entry candidates[JIT_MAX_CANDIDATES];
	uint32_t count;
	bool is_exact; /* there is just one entry, so its code and lines apply too */
};

/* `now` is the time at which the listing was read. */
void jit_index_add(struct jit_index *index, const struct jit_listing *listing, int64_t now);
/* Forgets entries that others had replaced by `horizon`. */
void jit_index_prune(struct jit_index *index, int64_t horizon);
/* Looks up an address for the samples from time `first` to `last`. Narrows `span` to the time
 * around `first` in which the verdict for a single sample is the same. */
struct jit_verdict jit_index_find(const struct jit_index *index, uint64_t address, int64_t first,
				  int64_t last, struct time_span *span);
void jit_index_release(struct jit_index *index);
