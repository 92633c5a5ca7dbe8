/* The collection options, which everprofd, `everprof start` and `everprof record` share. */
#pragma once

#include "daemon/config/db_group.h"
#include "events/sampler/sampler.h"
#include "libbase/clock.h"
#include "libbase/language.h"
#include "libcli/options.h"
#include "libdb/quota.h"

#define DAEMON_LIMITS \
	((struct db_limits){ .keep = 90 * DAY, .keep_detail = WEEK, .max_size = DB_CAP_BY_MACHINE })

enum stacks {
	STACKS_UNWIND,
	STACKS_FP,
	STACKS_NONE
};

extern const char *const stacks_names[3];

enum waiting_choice {
	WAITING_BY_DEFAULT, /* on in a daemon that is given no events */
	WAITING_ON,
	WAITING_OFF
};

struct separation {
	bool threads, cpus, titles;
};

/* All zeroes means the defaults. */
struct settings {
	struct event events[MAX_EVENTS];
	size_t event_count;
	struct rate rate;
	enum waiting_choice waiting;
	enum stacks stacks;
	uint64_t stack_size;
	uint32_t unwanted_languages; /* a bit for each */
	double max_cpu;		     /* percent of the machine */
	uint64_t max_memory;
	const char *cgroup;
	const char *container_state; /* directories, separated by commas */
	struct separation separate;
	bool timeline, memory;
	uint64_t timeline_size;
	int64_t slice;
	struct db_limits limits;
	struct group_choice group;
	const char *config;
};

/* Returns a bit for each language whose frames are to be collected. */
static inline uint32_t settings_languages(const struct settings *settings)
{
	return settings->stacks == STACKS_UNWIND ? ALL_LANGUAGES & ~settings->unwanted_languages
						 : 0;
}

/* An option's setter, whose target is a whole struct settings. */
cli_setter settings_add_events;
/* These are also the keys of the configuration file. Options with the same offset set the same
 * field: any of them on the command line overrules all of them in the file. */
extern const struct cli_option collection_options[];
/* --db, whose target is a `const char *`. */
extern const struct cli_option database_option[];

/* Returns --db if it was given, else $EVERPROF_DB, else `fallback`. */
const char *database_path(const char *option, const char *fallback);
