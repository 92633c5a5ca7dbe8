/* Reads and writes OProfile's sample files. It reads versions 0x11 to 0x13, from 32- and 64-bit
 * writers of either byte order. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

#define SAMPLE_FILE_VERSION 0x13

struct sample_header {
	uint32_t version, cpu_type, event_code, mask, count;
	bool is_kernel, callee_is_kernel;
	double mhz;
	uint64_t mtime; /* of the image; 0 if unknown */
	uint64_t anon_start, callee_anon_start;
};

struct sample_node {
	uint64_t key;
	uint64_t count;
};

/* A zeroed struct is an empty file. */
struct sample_file {
	struct sample_header header;
	VEC(struct sample_node) nodes; /* sorted by key */
};

MUST_USE struct error *sample_file_read(const char *path, struct sample_file *out);
/* Appends the file to `out`, as OProfile would write it on this machine. */
void sample_file_encode(const struct sample_file *file, struct buf *out);
/* Returns NULL if the file has no such key. */
struct sample_node *sample_file_find(const struct sample_file *file, uint64_t key);
void sample_file_release(struct sample_file *file);
