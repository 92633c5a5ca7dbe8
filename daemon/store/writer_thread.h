/* Names closed slices on one thread and stores them on another. So a slow disk never holds up the
 * rings, and a slow image never holds up the syncing of the log. */
#pragma once

#include "daemon/count/slice.h"
#include "daemon/images/images.h"
#include "daemon/names/namer.h"
#include "libdb/write/writer.h"

/* `done` is called on the writer thread, and owns the error. */
struct completion {
	void (*done)(void *context, struct error *err);
	void *context;
};

struct writer_thread_status {
	uint64_t stored;  /* samples */
	uint64_t dropped; /* samples that the database could not take */
	int64_t history;  /* how far back the database reaches */
	int64_t forecast; /* how far back it will eventually reach; 0 if not known yet */
	struct db_limits limits;
	bool left_thread;  /* after the finish: a cancelled job still uses the writer and the images
			    */
	char trouble[256]; /* why the last write failed; empty once one succeeds */
};

struct writer_thread;

/* The thread has sole use of `writer` until writer_thread_finish(). */
MUST_USE struct error *writer_thread_start(struct db_writer *writer, const struct images *images,
					   struct namer *namer, struct db_limits limits,
					   struct writer_thread **out);
/* Takes over the slice, and never blocks. A completion is called after all slices so far were made
 * durable. */
void writer_thread_submit(struct writer_thread *w, struct raw_slice *slice,
			  struct completion completion);
/* Applies a daemon's limits as db_writer_limit() does. Never blocks. */
void writer_thread_limit(struct writer_thread *w, struct db_limits asked);
/* Empties the database after storing what was submitted. Files that are sampled meanwhile are
 * identified afterwards. Never blocks. */
void writer_thread_reset(struct writer_thread *w, struct completion completion);
struct writer_thread_status writer_thread_status(struct writer_thread *w);
/* Moves out the warnings so far. */
void writer_thread_take_notes(struct writer_thread *w, struct texts *notes);
/* Stores what was submitted, seals the log, ends the thread and frees `w`. */
MUST_USE struct error *writer_thread_finish(struct writer_thread *w,
					    struct writer_thread_status *last);
