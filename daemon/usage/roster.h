/* The processes that have been sampled and still run, grouped into services, with their memory. A
 * process needs CPU time to take memory, so the samples say whose memory to read again. */
#pragma once

#include "libbase/intmap.h"
#include "libdb/format/log.h"
#include "libdb/usage/events.h"

#define SERVICE_TEXTS 6

/* An application in a cgroup. */
struct service {
	char *texts[SERVICE_TEXTS]; /* of its context */
	uint32_t processes;
	uint32_t pid;	 /* of one that ran lately */
	double heat;	 /* its samples, of which a part is forgotten in each slice */
	uint64_t ran_at; /* the last slice in which it had samples of CPU time */
	uint64_t values[DB_USAGE_COUNT]; /* in this slice; memory is in KiB */
	char *meters[DB_USAGE_COUNT];	 /* files; see meters.h */
	uint64_t located_at;		 /* the slice in which those were looked for */
};

/* A zeroed struct is empty. */
struct roster {
	struct intmap services; /* by a hash of their names */
	struct intmap processes;
	uint64_t slices; /* the number of the present one */
};

/* Begins a slice, and takes in the processes of its batch. */
void roster_admit(struct roster *roster, const struct db_batch *batch);
/* Counts a kill for the process's service. Returns false if the process is not known. */
bool roster_count_kill(struct roster *roster, uint32_t pid);
/* Sums the memory of each service. Each new process is read, and at most `reads` others. */
void roster_weigh(struct roster *roster, size_t reads);
/* Returns a context of a service, without an event. */
struct db_context service_context(const struct service *service, struct db_tables *tables);
void roster_release(struct roster *roster);
