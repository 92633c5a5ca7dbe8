/* One run of sampling without a daemon, which `record` and `operf` share. */
#pragma once

#include "daemon/collect/collector.h"
#include "daemon/config/file.h"
#include "utils/common/workload.h"

/* The caller sets `database`, `workload`, `hints` and `target.settings`. Without a command or a
 * pid, the whole machine is sampled. */
struct recording {
	const char *database;
	struct workload workload;
	const char *hints; /* to be stored after the command's name; may be NULL */
	struct target target;

	struct buf description;
	struct config config;
	struct collector *collector;
	struct pollfd fds[COLLECTOR_SLOTS + WORKLOAD_SLOTS];
	struct texts notes;
};

/* Call these three functions in order. recording_prepare() does not touch the database. */
MUST_USE struct error *recording_prepare(struct recording *r);
MUST_USE struct error *recording_open(struct recording *r);
/* Starts the command, samples until the workload ends, and prints what was stored. */
MUST_USE struct error *recording_run(struct recording *r);
void recording_release(struct recording *r);
