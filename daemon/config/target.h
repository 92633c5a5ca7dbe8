/* What a collector watches and how: the settings, resolved for this machine and this user. */
#pragma once

#include "daemon/config/options.h"
#include "daemon/count/slice.h"
#include "daemon/proc/cgroups.h"
#include "daemon/proc/procfs.h"

enum target_kind {
	TARGET_MACHINE,
	TARGET_COMMAND, /* a process that is about to call exec, and its descendants */
	TARGET_PROCESS, /* a running process and its descendants */
};

struct target {
	/* Set by the caller. */
	enum target_kind kind;
	uint32_t pid;
	const char *command; /* for the header of reports */
	bool is_loaded;	     /* the command has called exec, and is held */
	bool starts_paused;
	struct settings settings;

	/* Derived. */
	struct sampler_config sampler;
	uint32_t flags; /* as in db_setup */
	struct cgroups cgroups;
	char *cgroup_dir, *cgroup_path;
	char *nodes; /* as in db_setup; or NULL */
	struct pids threads;
	bool wants_polls; /* of waiting threads */
	bool in_pid_namespace;
	char host[72], boot_id[40];
	bool resolved;
};

/* Fills in the defaults and all that is derived. */
MUST_USE struct error *target_resolve(struct target *target, struct texts *notes);
/* If the watched cgroup was removed and created again, reopens it under the same descriptor.
 * Returns whether it did. */
bool target_reopen_cgroup(struct target *target);
/* Fills in a slice's setup, and its events' rates and flags. `divisor` is what the throttle divided
 * the rates by. */
void target_describe(const struct target *target, const struct sampler *sampler, unsigned divisor,
		     struct slice_facts *facts, struct db_event_stats events[MAX_EVENTS]);
void target_release(struct target *target);
