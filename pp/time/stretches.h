/* What a database covers: stretches of sampling, and the marks and cutbacks in them. */
#pragma once

#include "libdb/read/snapshot.h"

/* Slices that follow one another without a gap, alike in setup and resolution. */
struct stretch_of_time {
	int64_t start, end, covered;
	int64_t resolution; /* the length of its longest slice */
	uint64_t last_slice;
	uint64_t samples, lost;
	uint32_t run, boot_id, command; /* the last two are numbers in `strings` */
	uint32_t level;
};

struct mark {
	uint32_t name; /* a number in `strings` */
	int64_t time;
	uint64_t slice; /* the sequence number of the slice that the mark ends */
};

/* Neighbouring slices in which the daemon had cut sampling back, for one cause. */
struct cutback {
	int64_t start, end;
	int64_t length; /* of the cutback itself; less than end - start after a roll-up */
	enum db_counter cause;
	uint64_t slice; /* the sequence number of its first slice */
};

/* All zeroes is empty. */
struct stretches {
	struct strpool strings;
	VEC(struct stretch_of_time) stretches;
	VEC(struct mark) marks;
	VEC(struct cutback) cutbacks;
	struct texts damage;
};

MUST_USE struct error *stretches_load(const char *database, struct db_range range,
				      struct stretches *out);
void stretches_release(struct stretches *held);
