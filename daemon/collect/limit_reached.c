#include "daemon/collect/limit_reached.h"

#include <stdio.h>

#include "daemon/threads/budget.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

static void explain_memory(uint64_t used, uint64_t limit, struct limit_reached *out)
{
	uint64_t tables = budget_used(BUDGET_TABLES);
	uint64_t mappings = budget_used(BUDGET_MAPPINGS);
	uint64_t other = used - MIN(used, tables + mappings);

	out->cause = other >= MAX(tables, mappings) ? DB_MEMORY_LIMIT_BY_OTHER
		     : tables >= mappings	    ? DB_MEMORY_LIMIT_BY_TABLES
						    : DB_MEMORY_LIMIT_BY_MAPPINGS;
	snprintf(out->reason, sizeof(out->reason),
		 "%s of memory was over --max-memory %s; unwind tables took %s, and mappings %s",
		 show_bytes(used).text, show_bytes(limit).text, show_bytes(tables).text,
		 show_bytes(mappings).text);
}

static void explain_cpu(const struct usage *spent, double limit, size_t cpus,
			struct limit_reached *out)
{
	int64_t storing = MAX(spent->cpu - spent->housekeeping - spent->collecting, 0);
	double percent = 100 / (double)MAX(spent->time, 1) / (double)cpus;

	out->cause =
		spent->collecting >= storing ? DB_CPU_LIMIT_BY_SAMPLES : DB_CPU_LIMIT_BY_STORING;
	snprintf(
		out->reason, sizeof(out->reason),
		"CPU time was over --max-cpu %g%%; counting and unwinding samples took %.2f%%, and reading binaries and storing samples %.2f%%",
		limit, percent * (double)spent->collecting, percent * (double)storing);
}

struct limit_reached limit_explain(const struct throttle *throttle, const struct settings *settings,
				   size_t cpus)
{
	struct limit_reached reached = { .time = clock_wall() };

	if (throttle->is_for_memory)
		explain_memory(throttle->spent.memory, settings->max_memory, &reached);
	else
		explain_cpu(&throttle->spent, settings->max_cpu, cpus, &reached);
	return reached;
}
