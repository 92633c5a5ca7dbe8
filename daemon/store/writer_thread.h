/* Stores closed slices, on a thread of its own, so that a slow disk never holds up the rings. */
#pragma once

#include "daemon/images/cache.h"
#include "daemon/track/aggregator.h"
#include "libdb/write/writer.h"

/* Is called on the keeper's thread, and owns the error. */
struct completion {
	void (*done)(void *context, struct error *err);
	void *context;
};

struct keeper_status {
	uint64_t stored;  /* samples */
	uint64_t dropped; /* samples that the database could not take */
	int64_t history;  /* how far back the database reaches */
	int64_t outlook;  /* and will come to reach; 0 if that is not known yet */
	struct db_limits limits;
	char trouble[256]; /* why the last write failed; empty once one succeeds */
};

struct keeper;

/* The writer is the keeper's until keeper_finish(). */
MUST_USE struct error *keeper_start(struct db_writer *writer, struct catalog *catalog,
				    struct db_limits limits, struct keeper **out);
/* Takes over the slice, and never blocks. With a completion, all so far is made durable first. */
void keeper_submit(struct keeper *keeper, struct raw_slice *slice, struct completion completion);
/* Applies a daemon's limits as db_writer_limit() does. Never blocks. */
void keeper_limit(struct keeper *keeper, struct db_limits asked);
/* Waits for what was submitted, then empties the database. */
MUST_USE struct error *keeper_reset(struct keeper *keeper);
struct keeper_status keeper_status(struct keeper *keeper);
/* Moves out the warnings so far. */
void keeper_take_notes(struct keeper *keeper, struct texts *notes);
/* Stores what was submitted, seals the log, and frees the keeper. */
MUST_USE struct error *keeper_finish(struct keeper *keeper, struct keeper_status *last);
