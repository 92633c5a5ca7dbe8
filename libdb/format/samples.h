/* Single samples, for the timeline. Their numbers refer to the tables of their slice. */
#pragma once

#include "libdb/format/tables.h"

#define CACHE_LINE_SIZE 64

struct db_sample {
	int64_t time; /* on the clock of the slice's `monotonic` */
	uint64_t ip;  /* at run time; 0 for the kernel of a live collection */
	uint64_t address, weight;
	uint32_t image, caller, context;
	uint32_t tid, cpu; /* plus one */
	uint32_t detail;   /* an index into `details` plus one, or 0 */
};

/* These values are stored: append to them only. */
enum db_detail_flag {
	DB_DETAIL_HIDDEN = 1 << 0,    /* `data` is only the low 6 bits of a kernel address */
	DB_DETAIL_REGISTERS = 1 << 1, /* the bytes are user registers, in the kernel's order */
	DB_DETAIL_PACKETS = 1 << 2,   /* the bytes are an Arm SPE record */
};

/* What a sample says beyond where it was. */
struct db_detail {
	uint64_t data;	 /* the address that was accessed */
	uint64_t shared; /* identifies a cache line that processes share; else 0 */
	uint64_t source; /* a perf_mem_data_src */
	uint64_t latency;
	uint64_t data_address; /* `data` as an address in `data_image` */
	uint32_t data_image;   /* the image mapped nearest below `data`, plus one */
	uint32_t flags;
	uint32_t bytes, size; /* an offset and a length in db_samples.bytes */
};

/* All zeroes is empty. */
struct db_samples {
	struct db_sample *at;
	size_t len, cap;
	VEC(struct db_detail) details;
	struct buf bytes;
};

/* Sorts the samples by time, and appends them as one block. */
void db_samples_encode(struct db_samples *samples, struct buf *out);
MUST_USE struct error *db_samples_decode(struct db_samples *samples, const struct db_tables *tables,
					 struct cursor *c);
void db_samples_release(struct db_samples *samples);
