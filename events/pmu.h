/* The performance monitoring units that sysfs describes. */
#pragma once

#include "events/event.h"
#include "libbase/os/cpus.h"

#define PMU_ROOT "/sys/bus/event_source/devices"

struct pmu {
	char name[PMU_NAME_SIZE];
	uint32_t type;
	bool is_core;
	bool has_own_cpus; /* it serves only those that it lists */
};

/* Sorted by name, those of the cores first. All zeroes is a machine without any. */
struct pmus {
	struct pmu *at;
	size_t len, cap;
	size_t cores;
	const char *root;
};

/* Leaves out the kernel's own, such as `software`. `root` is borrowed. */
void pmus_load(const char *root, struct pmus *out);
void pmus_release(struct pmus *pmus);
/* In any letter case; or NULL. */
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

/* Appends the names in its directory `events` or `format`, sorted. */
void pmu_list(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	      struct texts *out);
/* The first line of a file there, found in any letter case, to be freed; or NULL. */
char *pmu_read(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	       const char *name);
/* An encoding with nothing but its PMU set. */
struct encoding pmu_encoding(const struct pmu *pmu);
/* Puts a value into the bits that `format` names, such as "config:0-7,32-35". */
MUST_USE struct error *pmu_set_field(struct encoding *encoding, const char *format, uint64_t value);

/* The event's encoding for a CPU, as of now; NULL if that has none. */
const struct encoding *encoding_for_cpu(const char *root, const struct event *event, int cpu);
