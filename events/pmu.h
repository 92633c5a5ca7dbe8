/* The performance monitoring units that sysfs describes. */
#pragma once

#include "events/event.h"
#include "libbase/os/cpus.h"

#define PMU_ROOT "/sys/bus/event_source/devices"

struct pmu {
	char name[PMU_NAME_SIZE];
	uint32_t type;
	bool is_core;
	bool has_own_cpus; /* it works only on the CPUs that it lists */
};

/* The core PMUs come first, and each group is sorted by name. All zeroes is a machine without
 * PMUs. */
struct pmus {
	struct pmu *at;
	size_t len, cap;
	size_t cores;
	const char *root;
};

/* Leaves out the kernel's software PMUs, such as `software` and `tracepoint`. `root` is
 * borrowed. */
void pmus_load(const char *root, struct pmus *out);
void pmus_release(struct pmus *pmus);
/* Finds a PMU by name, in any letter case. Returns NULL if there is none. */
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

/* Appends the names in the PMU's directory `events` or `format`, sorted. */
void pmu_list(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	      struct texts *out);
/* Returns the first line of a file in one of the PMU's directories, or NULL. The name matches in
 * any letter case. The caller frees the line. */
char *pmu_read(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	       const char *name);
/* Returns an encoding with nothing but its PMU set. */
struct encoding pmu_encoding(const struct pmu *pmu);
/* Puts a value into the bits that `format` names, such as "config:0-7,32-35". */
MUST_USE struct error *pmu_set_field(struct encoding *encoding, const char *format, uint64_t value);

/* Returns the event's encoding for a CPU, or NULL if no PMU of the event now serves that CPU. */
const struct encoding *encoding_for_cpu(const char *root, const struct event *event, int cpu);
