/* The collection options, which everprofd, `everprof start` and `everprof record` share. */
#pragma once

#include "events/sampler.h"
#include "libcli/options.h"
#include "libdb/space.h"

#define DAEMON_DATABASE "/var/lib/everprof"

enum stacks {
	STACKS_NONE,
	STACKS_FP
};

/* All zeroes means the defaults. */
struct settings {
	const struct event *events[MAX_EVENTS];
	size_t event_count;
	struct rate rate;
	enum stacks stacks;
	const char *cgroup;
	bool separate_threads, separate_cpus;
	int64_t slice;
	struct db_limits limits;
};

extern const struct cli_option collection_options[];
/* --db, whose target is a `const char *`. */
extern const struct cli_option database_option[];

/* --db if it was given, else $EVERPROF_DB, else `fallback`. */
const char *database_path(const char *option, const char *fallback);
