/* What a collector watches and how: the settings, made definite for this machine and this user. */
#pragma once

#include "daemon/config/options.h"
#include "daemon/proc/cgroups.h"
#include "daemon/proc/procfs.h"

enum scope_kind {
	SCOPE_MACHINE,
	SCOPE_COMMAND, /* a process that is about to call exec, and its descendants */
	SCOPE_PROCESS, /* a running process and its descendants */
};

struct scope {
	/* Given. */
	enum scope_kind kind;
	uint32_t pid;
	const char *command; /* for the header of reports */
	bool is_loaded;	     /* the command has called exec, and is held */
	bool starts_paused;
	struct settings settings;

	/* Derived. */
	struct sampler_config sampler;
	uint32_t flags; /* of db_setup */
	struct cgroups cgroups;
	char *cgroup_dir, *cgroup_path;
	char *nodes; /* as in db_setup; or NULL */
	struct pids threads;
	bool in_pid_namespace;
	char host[72], boot_id[40];
	bool resolved;
};

/* Fills in the defaults and all that is derived. */
MUST_USE struct error *scope_resolve(struct scope *scope, struct texts *notes);
/* If the watched cgroup was removed and made again, has the same descriptor mean the new one. */
bool scope_reopen_cgroup(struct scope *scope);
/* Adds the setup and the rates to the tables of a slice, which was sampled at the rate over
 * `divisor`. */
void scope_describe(const struct scope *scope, const struct sampler *sampler, unsigned divisor,
		    struct db_tables *tables);
void scope_release(struct scope *scope);
