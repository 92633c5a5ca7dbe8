/* The framing of a perf.data: its header, file and pipe mode, compression, and data between
 * records. */
#pragma once

#include "events/perfdata/facts.h"

/* A piece of what a tracing unit wrote. */
struct perf_aux {
	uint32_t stream, tid, cpu;
	uint64_t offset; /* in the stream */
	struct cursor bytes;
	bool is_first; /* the first piece of its buffer */
};

struct perf_container {
	/* Set by the caller. */
	struct perf_facts *facts;
	struct texts *notes;
	void *context;
	/* `file_offset` is the record's offset in `fd`, or 0 if it cannot be read from there
	 * again. */
	struct error *(*on_record)(void *context, struct cursor bytes, uint64_t file_offset);
	struct error *(*on_aux)(void *context, const struct perf_aux *aux);
	void (*progress)(uint64_t done, uint64_t total); /* the total is 0 if unknown */

	/* Set by perf_container_read(). */
	int fd;		  /* the caller closes it */
	int64_t modified; /* the modification time of a regular file; else 0 */
	uint64_t size;	  /* the bytes of all records */
	uint32_t crc;	  /* the checksum of those bytes */
};

/* Whether a path is a directory of the kind that `perf record --threads` writes. */
bool perf_is_directory(const char *path);
/* Reads the whole recording; "-" is standard input. Damage that ends the records early adds a note,
 * and is not an error. */
MUST_USE struct error *perf_container_read(struct perf_container *container, const char *path);
