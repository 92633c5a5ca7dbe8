/* An incident: something that went wrong in one service, once or again and again. */
#pragma once

#include "pp/causes/culprit.h"
#include "pp/causes/happenings.h"

enum incident_kind {
	INCIDENT_SPIKE,
	INCIDENT_LOAD,
	INCIDENT_WAITING,
	INCIDENT_THROTTLED,
	INCIDENT_MEMORY,
	INCIDENT_OOM,
	INCIDENT_KINDS
};

static const char *const incident_kinds[INCIDENT_KINDS] = { "spike",	 "load",   "waiting",
							    "throttled", "memory", "oom" };

enum measure {
	MEASURE_CPU, /* in cores */
	/* In the order of enum db_usage. */
	MEASURE_MEMORY,	   /* in bytes */
	MEASURE_KILLS,	   /* in processes a second */
	MEASURE_THROTTLED, /* like the next three, in seconds a second */
	MEASURE_CPU_PRESSURE,
	MEASURE_IO_PRESSURE,
	MEASURE_MEMORY_PRESSURE,
	/* In threads. */
	MEASURE_CPU_WAIT,
	MEASURE_DISK_WAIT,
	MEASURE_LOCK_WAIT,
	MEASURE_KERNEL_WAIT,
	MEASURE_COUNT
};

/* Returns the kind of wait that a measure in threads counts, as --wait spells it; or else NULL. */
static inline const char *measure_wait(enum measure measure)
{
	static const char *const waits[] = { "cpu", "disk", "lock", "kernel" };

	return measure >= MEASURE_CPU_WAIT ? waits[measure - MEASURE_CPU_WAIT] : NULL;
}

struct occurrence {
	int64_t since, until;
	int64_t length;	       /* without the gaps in which nothing was sampled */
	int64_t calm_since;    /* the time from here to `since` shows what is usual */
	int64_t step;	       /* how exactly the times are known */
	double before, during; /* in the measure's unit; for memory, at the start and at the end */
	size_t points;
	bool goes_on;
};

struct incident {
	enum incident_kind kind;
	enum measure measure;
	uint32_t service;
	struct occurrence worst;
	VEC(struct occurrence) times; /* in order; `worst` is one of them */
	int64_t every;		      /* its schedule, or 0 */
	double severity;

	/* For a wait for a CPU: the service that took the CPUs, plus one; or 0. */
	uint32_t crowded_by;
	unsigned fellows; /* how many other services waited with it */

	bool is_explained;	 /* the next three have been looked for */
	struct service instance; /* of the service, in which it happened */
	struct culprit culprit;
	struct happenings happenings;
	char *text;
	struct texts commands;
};

/* A zeroed struct is empty. */
struct incidents {
	VEC(struct incident) list; /* worst first */
	struct services services;
};

static inline int64_t incident_since(const struct incident *incident)
{
	return incident->times.at[0].since;
}

static inline int64_t incident_until(const struct incident *incident)
{
	return incident->times.at[incident->times.len - 1].until;
}

static inline double occurrence_rise(const struct occurrence *occurrence)
{
	return occurrence->during - occurrence->before;
}

static inline bool occurrences_overlap(const struct occurrence *a, const struct occurrence *b)
{
	return a->since < b->until && b->since < a->until;
}

void incident_release(struct incident *incident);
/* Removes and releases the incidents that have no `times` left. */
void incidents_sweep(struct incidents *incidents);
void incidents_release(struct incidents *incidents);
