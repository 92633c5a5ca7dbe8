/* The cache lines that CPUs contend for, with who touches them where. */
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

/* How often something came with a site. */
struct counted {
	uint32_t value;
	uint64_t samples, writes;
};

struct event_stats {
	struct counted *at;
	size_t len, cap;
};

/* One instruction's accesses to one offset. */
struct site {
	uint32_t line, offset, location;
	struct access_counts counts;
	uint64_t ip;
	struct count latencies[LATENCY_KINDS]; /* samples, and their cycles */
	struct event_stats tids, cpus;	       /* each plus one; in ascending order */
	struct event_stats callers;	       /* most first */
	uint32_t data_image;		       /* plus one */
	uint64_t data_address;
	struct variable_at variable;
};

struct cache_line {
	uint64_t address; /* 0 for a hidden one of the kernel's */
	uint32_t pid;	  /* plus one; 0 if it is not one process's own */
	struct access_counts counts;
	enum sharing sharing;
	const struct site *sites; /* by offset */
	size_t site_count;
};

/* All zeroes is empty. */
struct contention {
	struct profile profile; /* an overlay, with the names of the variables */
	bool is_estimate;
	struct access_counts totals;
	struct access_counts on_contended; /* lines, */
	size_t contended;		   /* of which there are so many */
	VEC(struct cache_line) lines;	   /* the worst of those, worst first */
	SET(struct site) sites;
};

/* `max` is 0 for all lines. */
void contention_find(const struct profile *profile, struct timeline_scan *timeline,
		     struct symbolizer *symbolizer, size_t max, struct contention *out);
void contention_release(struct contention *contention);
