/* A database filled with random slices, and a record of what it must hold. */
#pragma once

#include "libbase/clock.h"
#include "libdb/read/snapshot.h"
#include "libdb/write/writer.h"
#include "tests/unit/test.h"

#define RIG_START (INT64_C(1798156800) * SECOND) /* 2026-12-25 00:00 UTC */

/* Checksums over rows. They change if any sample is lost, doubled, moved or misnamed. */
struct sums {
	uint64_t samples;
	uint64_t by_address; /* of the image, the address, its symbol and the weight */
	uint64_t by_detail;  /* also of the slice, the context and the callers */
};

struct db_rig {
	const char *path;
	struct db_writer writer;
	int64_t now, slice;
	unsigned images, rows; /* in each slice */
	bool is_steady;	       /* all slices have the same callers, and few addresses */
	unsigned depth;	       /* further callers in each slice, which hardly repeat */
	const char *mark;      /* for the next slice */
	struct sums expected;
};

struct db_rig rig_open(void);
void rig_close(struct db_rig *rig);
/* Appends a slice, and on success adds it to `expected`. */
MUST_USE struct error *rig_append(struct db_rig *rig);
/* Sums the snapshot's rows. Returns the number of damaged files. */
size_t rig_sum_snapshot(struct db_snapshot *snapshot, struct sums *out);
/* Fails the test if anything is damaged. */
struct sums rig_read(const char *path);

static inline bool sums_equal(struct sums a, struct sums b)
{
	return a.samples == b.samples && a.by_address == b.by_address && a.by_detail == b.by_detail;
}
