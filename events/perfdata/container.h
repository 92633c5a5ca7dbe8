/* The framing of a perf.data: its header, the two modes, compression, and data between records. */
#pragma once

#include "events/perfdata/facts.h"

/* A piece of what a tracing unit wrote. */
struct perf_aux {
	uint32_t stream, tid, cpu;
	uint64_t offset; /* in the stream */
	struct cursor bytes;
	bool is_first; /* of its buffer */
};

struct perf_container {
	/* Given. */
	struct perf_facts *facts;
	struct texts *notes;
	void *context;
	/* `place` is the record's offset in `fd`, or 0 if it cannot be read from there again. */
	struct error *(*on_record)(void *context, struct cursor bytes, uint64_t place);
	struct error *(*on_aux)(void *context, const struct perf_aux *aux);
	void (*progress)(uint64_t done, uint64_t total); /* the total is 0 if unknown */

	/* Found. */
	int fd;		  /* the caller closes it */
	int64_t modified; /* its time, if it is a file; else 0 */
	uint64_t size;	  /* of all records, */
	uint32_t crc;	  /* and their checksum */
};

/* Whether a path is a directory of the kind that `perf record --threads` writes. */
bool perf_is_directory(const char *path);
/* Reads it all; "-" is standard input. Whatever ends the records early is a note. */
MUST_USE struct error *perf_container_read(struct perf_container *container, const char *path);
