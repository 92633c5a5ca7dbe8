#include "events/spec/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "libbase/text/text.h"

#define HARDWARE(unit, name) EVENT_HARDWARE, unit, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define COUNTER(name) HARDWARE(UNIT_OCCURRENCES, name)
#define SOFTWARE(name) EVENT_SOFTWARE, UNIT_OCCURRENCES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define TIME(kind, name) kind, UNIT_NANOSECONDS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event named[] = {
	{ "cycles", "cpu-cycles", HARDWARE(UNIT_CYCLES, CPU_CYCLES),
	  "clock cycles in which the core was not halted" },
	{ "instructions", "", COUNTER(INSTRUCTIONS), "instructions that were completed" },
	{ "cache-references", "", COUNTER(CACHE_REFERENCES),
	  "accesses to a cache; which one depends on the processor" },
	{ "cache-misses", "", COUNTER(CACHE_MISSES), "those of them that missed" },
	{ "branches", "branch-instructions", COUNTER(BRANCH_INSTRUCTIONS),
	  "branch instructions that were completed" },
	{ "branch-misses", "", COUNTER(BRANCH_MISSES), "branches that were predicted wrongly" },
	{ "bus-cycles", "", COUNTER(BUS_CYCLES), "cycles of the bus clock" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", COUNTER(STALLED_CYCLES_FRONTEND),
	  "cycles spent waiting for instructions" },
	{ "stalled-cycles-backend", "idle-cycles-backend", COUNTER(STALLED_CYCLES_BACKEND),
	  "cycles spent waiting for data or for an execution unit" },
	{ "ref-cycles", "", HARDWARE(UNIT_CYCLES, REF_CPU_CYCLES),
	  "cycles at the nominal frequency, whatever the real one" },
	{ "cpu-clock", "timer", TIME(EVENT_TIMER, CPU_CLOCK), "time on a CPU, by a timer" },
	{ "task-clock", "", TIME(EVENT_TIMER, TASK_CLOCK),
	  "time on a CPU, by a timer that each thread has" },
	{ "off-cpu", "offcpu", TIME(EVENT_OFF_CPU, CONTEXT_SWITCHES),
	  "time that threads sleep, block or wait for a CPU" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults of all kinds" },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), "page faults served from memory" },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ),
	  "page faults that had to wait for a disk" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left a CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS),
	  "times that a thread moved to another CPU" },
	{ "cgroup-switches", "", SOFTWARE(CGROUP_SWITCHES),
	  "context switches to a thread of another cgroup" },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS),
	  "misaligned accesses that the kernel completed" },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS),
	  "instructions that the kernel emulated" },
};

/* In the order of the kernel's PERF_COUNT_HW_CACHE_ numbers. */
static const char *const caches[][2] = {
	{ "L1-dcache", "the first-level data cache" },
	{ "L1-icache", "the first-level instruction cache" },
	{ "LLC", "the last-level cache" },
	{ "dTLB", "the data TLB" },
	{ "iTLB", "the instruction TLB" },
	{ "branch", "the branch predictor" },
	{ "node", "the memory of the local NUMA node" },
};
static const char *const operations[][2] = { { "load", "loads" },
					     { "store", "stores" },
					     { "prefetch", "prefetches" } };

#define PER_CACHE (2 * ARRAY_LEN(operations))

bool generic_at(size_t position, struct generic_event *out)
{
	if (position < ARRAY_LEN(named)) {
		*out = named[position];
		return true;
	}
	position -= ARRAY_LEN(named);
	size_t cache = position / PER_CACHE;
	size_t operation = position % PER_CACHE / 2;
	bool misses = position % 2;

	if (cache >= ARRAY_LEN(caches))
		return false;
	*out = (struct generic_event){ .alias = "",
				       .kind = EVENT_HARDWARE,
				       .type = PERF_TYPE_HW_CACHE,
				       .config = cache | operation << 8 | (uint64_t)misses << 16 };
	snprintf(out->name, sizeof(out->name), "%s-%s%s", caches[cache][0],
		 operations[operation][!misses], misses ? "-misses" : "");
	snprintf(out->description, sizeof(out->description), "%s that %s %s",
		 operations[operation][1], misses ? "missed" : "went to", caches[cache][1]);
	return true;
}

bool generic_find(const char *name, struct generic_event *out)
{
	scoped(free_pointer) char *dashed = estrdup(name);

	for (char *at = dashed; (at = strchr(at, '_'));)
		*at = '-';
	for (size_t i = 0; generic_at(i, out); i++) {
		if (strcasecmp(dashed, out->name) == 0 ||
		    (*dashed && strcasecmp(dashed, out->alias) == 0))
			return true;
	}
	return false;
}

bool generic_find_classic(const char *name, struct generic_event *out)
{
	static const char *const names[][2] = {
		{ "CPU_CLK_UNHALTED", "cycles" },    { "CPU_CYCLES", "cycles" },
		{ "GLOBAL_POWER_EVENTS", "cycles" }, { "PM_RUN_CYC", "cycles" },
		{ "INST_RETIRED", "instructions" },  { "RETIRED_INSTRUCTIONS", "instructions" },
		{ "LLC_MISSES", "cache-misses" },    { "LLC_REFS", "cache-references" },
		{ "BR_INST_RETIRED", "branches" },   { "BR_MISS_PRED_RETIRED", "branch-misses" },
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (strcasecmp(name, names[i][0]) == 0 && generic_find(names[i][1], out)) {
			snprintf(out->name, sizeof(out->name), "%s", names[i][0]);
			return true;
		}
	}
	return false;
}

void generic_encode(const struct generic_event *generic, const struct pmus *pmus, struct event *out)
{
	out->kind = generic->kind;
	out->unit = generic->unit;
	out->encodings[0] = (struct encoding){ generic->type, { generic->config }, "" };
	out->encoding_count = 1;
	if (generic->kind != EVENT_HARDWARE || pmus->cores < 2)
		return;
	out->encoding_count = MIN(pmus->cores, MAX_CORE_TYPES);
	for (size_t i = 0; i < out->encoding_count; i++) {
		out->encodings[i] = pmu_encoding(&pmus->at[i]);
		out->encodings[i].type = generic->type;
		out->encodings[i].config[0] = generic->config | (uint64_t)pmus->at[i].type
									<< PERF_PMU_TYPE_SHIFT;
	}
}
