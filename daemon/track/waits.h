/* Turns the sightings of polled threads into rows. Use from one thread.
 *
 * The kernel's clocks say exactly how long each thread has slept, and how long it has queued for a
 * CPU. That time is owed until a poll finds the thread in such a state, and then goes to the stack
 * that was found. So totals do not depend on when the polls come, and only their shares do. */
#pragma once

#include "daemon/track/deferred.h"
#include "events/record/sighting.h"

/* Set the first four members, and leave the rest zero. */
struct waits {
	struct deferred_stacks *deferred;
	struct aggregator *aggregator;
	/* Says whose sighting it is, or returns false. The texts are borrowed. */
	bool (*describe)(void *context, const struct sighting *sighting, struct context_key *out);
	void *context;

	struct intmap threads; /* by tid */
	struct intmap owners;  /* by the hash of their key */
	int64_t polled_at;     /* when the last whole poll began, or 0 */
	size_t traces, parked_owners;
	bool is_crowded; /* by idle threads that have a stack */
	struct trace parked, unseen;
};

/* Takes over `trace`, which is NULL if the thread's stack was not read. */
void waits_sight(struct waits *waits, const struct sighting *sighting, struct kept_trace *trace);
/* Call after the sightings of a poll, with the time at which it began. */
void waits_end_poll(struct waits *waits, int64_t begun);
void waits_end_thread(struct waits *waits, uint32_t tid, int64_t time);
/* Counts all that has been seen up to `now` into the open slice. */
void waits_count_all(struct waits *waits, int64_t now);
/* Forgets the threads, without counting more. */
void waits_forget_all(struct waits *waits);
/* Returns about how many bytes they take. */
size_t waits_memory(const struct waits *waits);
