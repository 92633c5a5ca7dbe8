/* OProfile's sample files: versions 0x11 to 0x13, from 32- and 64-bit writers of either byte order.
 */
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

/* All zeroes is empty. */
struct sample_file {
	struct sample_header header;
	VEC(struct sample_node) nodes; /* by key */
};

MUST_USE struct error *sample_file_read(const char *path, struct sample_file *out);
/* Appends it as this machine's OProfile would write it. */
void sample_file_encode(const struct sample_file *file, struct buf *out);
/* NULL if it has no such key. */
struct sample_node *sample_file_find(const struct sample_file *file, uint64_t key);
void sample_file_release(struct sample_file *file);
