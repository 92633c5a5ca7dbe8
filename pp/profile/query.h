/* A question to the query engine: which samples it is about, and what the answer must hold. */
#pragma once

#include "pp/profile/selection.h"

/* Samples that differ in one of these keys are counted separately, as different events always
 * are. */
enum query_key {
	BY_APP = 1 << 0,
	BY_COMM = 1 << 1,
	BY_CGROUP = 1 << 2, /* with its container, pod and namespace */
	BY_PID = 1 << 3,
	BY_TID = 1 << 4,
	BY_CPU = 1 << 5,
	BY_LABELS = 1 << 6,
	BY_HOST = 1 << 7,
	BY_TIME = 1 << 8,
	BY_SLICE = 1 << 9, /* time step N is then slice N of the profile's tables */
	BY_IMAGE = 1 << 10,
	BY_SYMBOL = 1 << 11,
	BY_ADDRESS = 1 << 12,
	BY_LINE = 1 << 13,
	BY_STACK = 1 << 14,
	BY_TITLE = 1 << 15, /* only together with BY_COMM */
};

#define BY_CODE (BY_IMAGE | BY_SYMBOL | BY_ADDRESS | BY_LINE)

/* How inlined functions are treated. */
enum inlining {
	INLINING_IGNORED,
	INLINING_LISTED,  /* each line names the inlined function that it lies in */
	INLINING_CHARGED, /* also, each location is named after its innermost inlined function */
	INLINING_FRAMES,  /* also, each enclosing function gets a location of its own */
};

/* What a report needs of a profile. */
struct needs {
	unsigned keys;
	enum inlining inlining;
	bool totals_only; /* coverage, totals and milestones, but no buckets */
	bool call_sites;  /* fills the profile's `called` */
	/* NULL if no stacks will be shown. Otherwise the frames that mark missing callers get
	 * names, and if the list has globs, only stacks through a matching function count. */
	const struct texts *focus;
	bool requires_stacks; /* it is an error if none were collected */
	/* Do not tell same-named functions apart, because a later query may find more of them. */
	bool merges_namesakes;
	bool takes_units; /* the formatter allows for dropped digits; see power_of_ten() */
};

struct query {
	struct selection selection;
	struct needs needs;
	int64_t step;		 /* of BY_TIME */
	struct texts debug_dirs; /* to search for debug files and moved binaries */
	struct texts vmlinux;
	size_t max_buckets;		/* beyond this, rare buckets are pruned; 0 for no limit */
	uint64_t negligible;		/* a fleet may also prune the buckets with fewer samples */
	const struct strpool *detailed; /* if given, BY_ADDRESS is only for these raw names */
	const struct wanted *wanted;	/* set by query_run(); see wanted.h */
	/* If given, is called now and then during a scan, and at its end with `done` at `total`. */
	void (*progress)(uint64_t done, uint64_t total);
	bool is_lenient;     /* a key that was not collected is no error */
	bool splits_unnamed; /* split unnamed code into functions called IMAGE+0xSTART */
};

/* Returns the keys by which the selection picks contexts, other than applications and numbers. */
static inline unsigned selection_keys(const struct selection *s)
{
	return (s->comms.len ? BY_COMM : 0U) | (s->titles.len ? BY_COMM | BY_TITLE : 0U) |
	       (s->cgroups.len || s->units.len || s->containers.len || s->pods.len ||
				s->namespaces.len
			? BY_CGROUP
			: 0U);
}

/* Whether the selection filters by more than range, host, event and application. */
static inline bool selection_needs_detail(const struct selection *s)
{
	return s->images.len || s->symbols.len || s->build_ids.len || selection_keys(s) ||
	       s->pids.len || s->tids.len || s->cpus.len;
}

static inline void query_release(struct query *query)
{
	selection_release(&query->selection);
	texts_release(&query->debug_dirs);
	texts_release(&query->vmlinux);
}
