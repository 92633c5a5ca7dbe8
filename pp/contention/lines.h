/* Finds the cache lines that CPUs contend for, and which code touches which of their offsets. */
#pragma once

#include "libimage/image.h"
#include "pp/contention/counts.h"
#include "pp/profile/profile.h"
#include "pp/query/scan_timeline.h"

#define CONTENTION_KEYS (BY_PID | BY_IMAGE | BY_LINE | BY_STACK)

enum sharing {
	SHARING_UNKNOWN,
	SHARING_FALSE,
	SHARING_TRUE,
	SHARING_BOTH
};
enum latency_kind {
	OF_LOCAL_TRANSFERS,
	OF_REMOTE_TRANSFERS,
	OF_OTHER_LOADS,
	LATENCY_KINDS
};

/* How often a thread, CPU or caller was sampled at a site. */
struct counted {
	uint32_t value;
	uint64_t samples, writes;
};

struct value_counts {
	struct counted *at;
	size_t len, cap;
};

/* One instruction's accesses to one offset in a cache line. */
struct site {
	uint32_t line, offset, location;
	struct access_counts counts;
	uint64_t ip;
	struct count latencies[LATENCY_KINDS]; /* samples, and their cycles */
	struct value_counts tids, cpus;	       /* values are ids plus one, in ascending order */
	struct value_counts callers;	       /* the most frequent first */
	uint32_t data_image;		       /* the image that holds the data, plus one */
	uint64_t data_address;
	struct variable_at variable;
};

struct cache_line {
	uint64_t address; /* 0 for a kernel address that is hidden */
	uint32_t pid;	  /* plus one; 0 if the line does not belong to one process */
	struct access_counts counts;
	enum sharing sharing;
	const struct site *sites; /* by offset */
	size_t site_count;
};

/* A zeroed struct is empty. */
struct contention {
	struct profile profile; /* an overlay, with the names of the variables */
	bool is_estimate;
	struct access_counts totals;
	struct access_counts on_contended; /* the accesses to contended lines */
	size_t contended;		   /* the number of contended lines */
	VEC(struct cache_line) lines;	   /* the most contended lines, worst first */
	SET(struct site) sites;
};

/* Lists at most `max` cache lines, or all of them if `max` is 0. */
void contention_find(const struct profile *profile, struct timeline_scan *timeline,
		     struct symbolizer *symbolizer, size_t max, struct contention *out);
void contention_release(struct contention *contention);
