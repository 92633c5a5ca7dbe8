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
	uint32_t detail;   /* a position plus one, or 0 */
};

/* Stored: append only. */
enum db_detail_flag {
	DB_DETAIL_HIDDEN = 1 << 0,    /* of a kernel address, `data` has only the lowest six bits */
	DB_DETAIL_REGISTERS = 1 << 1, /* its bytes are the user registers, in the kernel's order */
	DB_DETAIL_PACKETS = 1 << 2,   /* its bytes are an Arm SPE record */
};

/* What a sample says beyond where it was. */
struct db_detail {
	uint64_t data;	 /* the address that was accessed */
	uint64_t shared; /* not 0 for a cache line that other processes have too: it names that */
	uint64_t source; /* a perf_mem_data_src */
	uint64_t latency;
	uint64_t data_address; /* `data` as an address of the image, if it lies that far */
	uint32_t data_image;   /* whose code is mapped next below `data`; plus one */
	uint32_t flags;
	uint32_t bytes, size; /* within the ticks' `bytes` */
};

/* All zeroes is empty. */
struct db_samples {
	struct db_sample *at;
	size_t len, cap;
	VEC(struct db_detail) details;
	struct buf bytes;
};

/* Sorts them by time, and appends one block. */
void db_samples_encode(struct db_samples *samples, struct buf *out);
MUST_USE struct error *db_samples_decode(struct db_samples *samples, const struct db_tables *tables,
					 struct cursor *c);
void db_samples_release(struct db_samples *samples);
