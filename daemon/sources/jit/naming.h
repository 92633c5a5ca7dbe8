/* Names for JIT code. A source is one process's; the book reads its file once a slice, gives each
 * sampled function a place in an image, and stores those images. */
#pragma once

#include "daemon/proc/mapping.h"
#include "daemon/sources/jit/index.h"
#include "libdb/images/copy_lru.h"

struct jit_source;

/* This may block. Gives NULL if the process's files cannot be reached. */
struct jit_source *jit_source_open(struct db_copy_lru *copy_lru, const struct mapped_file *file);
void jit_source_free(struct jit_source *source); /* accepts NULL */

/* Use from one thread. */
struct jit_namer;

NOT_NULL struct jit_namer *jit_namer_new(void);
void jit_namer_free(struct jit_namer *namer);
/* Begins a slice for a source, which lives as long as `file`. */
void jit_namer_read(struct jit_namer *namer, struct mapped_file *file, struct jit_source *source);
/* After that: tell it each address of the slice, and then have it read again the entries that it
 * has had to forget for those. Both cost nothing unless its file is very long. */
void jit_source_expect(struct jit_source *source, uint64_t address);
void jit_namer_recall(struct jit_namer *namer, struct jit_source *source);
/* Gives the image of the code that was at `address` at `time`, and makes the address one of that
 * image. Narrows `span` to the time for which this holds. */
uint32_t jit_namer_place(struct jit_namer *namer, struct jit_source *source,
			 struct db_tables *tables, uint64_t *address, int64_t time,
			 uint64_t samples, struct time_span *span);
/* Stores what the slice needs, and names earlier samples whose files have come late. No later
 * slice has samples from before `horizon`. */
void jit_namer_end_slice(struct jit_namer *namer, int64_t horizon, struct texts *notes);
