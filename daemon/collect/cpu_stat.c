#include "daemon/collect/cpu_stat.h"

#include <signal.h>

#include "daemon/proc/procfs.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/task.h"

#define MICROSECOND 1000
#define ROUNDING (80 * MILLISECOND) /* total rounding error of eight /proc/stat fields */

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void read_machine(uint64_t *totals)
{
	/* user, nice, system, idle, iowait, irq, softirq, steal */
	static const enum db_counter fields[] = { DB_BUSY,   DB_BUSY, DB_BUSY, DB_IDLE,
						  DB_IOWAIT, DB_BUSY, DB_BUSY, DB_STEAL };
	uint64_t tick = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
	char text[512];

	if (file_read_start(AT_FDCWD, "/proc/stat", text, sizeof(text))) {
		char *at = text + strcspn(text, " ");

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			totals[fields[i]] += strtoull(at, &at, 10) * tick;
	}
	if (file_read_start(AT_FDCWD, "/proc/pressure/cpu", text, sizeof(text)))
		totals[DB_PRESSURE] = number_after(text, "total=") * MICROSECOND;
}

/* Returns the CPU time of a process and of the children that it has reaped, in clock ticks. */
static uint64_t ticks_of(uint32_t pid)
{
	struct task_stat stat;

	return task_stat_read(pid, true, &stat) ? stat.ticks : 0;
}

static uint64_t time_of_family(uint32_t head)
{
	scoped(pids_release) struct pids family = { 0 };
	uint64_t ticks = 0;

	vec_add(&family, head);
	pids_add_descendants(&family);
	vec_each(pid, &family)
		ticks += ticks_of(*pid);
	return ticks * (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

/* Most kernels account busy time at the timer tick, which is off on an idle CPU. The time that an
 * idle CPU spends on interrupts is then in no field of /proc/stat, so count missing time as
 * busy. */
static void add_unbooked_time(struct cpu_stat *cpu_stat, size_t cpus, uint64_t *counters)
{
	int64_t now = clock_monotonic();
	uint64_t elapsed = (uint64_t)(now - cpu_stat->read_at) * cpus;
	uint64_t booked =
		counters[DB_BUSY] + counters[DB_IDLE] + counters[DB_IOWAIT] + counters[DB_STEAL];

	cpu_stat->read_at = now;
	if (!booked || elapsed < booked + ROUNDING)
		return;
	counters[DB_BUSY] += elapsed - booked;
	if (cpu_stat->watches_machine)
		counters[DB_WATCHED_BUSY] = counters[DB_BUSY];
}

void cpu_stat_read(struct cpu_stat *cpu_stat, size_t cpus, int64_t covered,
		   uint64_t counters[DB_COUNTER_COUNT])
{
	uint64_t totals[DB_COUNTER_COUNT] = { 0 };
	bool knew_watched = cpu_stat->knows_watched;
	char text[512];

	read_machine(totals);
	cpu_stat->knows_watched = cpu_stat->watches_machine && totals[DB_BUSY];
	if (cpu_stat->knows_watched) {
		totals[DB_WATCHED_BUSY] = totals[DB_BUSY];
	} else if (cpu_stat->family) {
		totals[DB_WATCHED_BUSY] = time_of_family(cpu_stat->family);
		cpu_stat->knows_watched = true;
		/* The time of a descendant drops out of the total if it is orphaned, or reaped from
		 * outside the family. */
		knew_watched &= totals[DB_WATCHED_BUSY] >= cpu_stat->last[DB_WATCHED_BUSY] &&
				(kill((int)cpu_stat->family, 0) == 0 || errno != ESRCH);
	} else if (cpu_stat->cgroup >= 0 &&
		   file_read_start(cpu_stat->cgroup, "cpu.stat", text, sizeof(text))) {
		cpu_stat->knows_watched = strstr(text, "usage_usec ") != NULL;
		totals[DB_WATCHED_BUSY] = number_after(text, "usage_usec ") * MICROSECOND;
		totals[DB_QUOTA_THROTTLED] = number_after(text, "throttled_usec ") * MICROSECOND;
	}
	for (size_t i = DB_BUSY; i <= DB_QUOTA_THROTTLED; i++) {
		/* Idle and iowait may go backwards. */
		counters[i] = totals[i] - MIN(totals[i], cpu_stat->last[i]);
		cpu_stat->last[i] = totals[i];
	}
	add_unbooked_time(cpu_stat, cpus, counters);
	if (knew_watched && cpu_stat->knows_watched)
		counters[DB_WATCHED_KNOWN] = (uint64_t)covered;
	else
		counters[DB_WATCHED_BUSY] = 0;
}

void cpu_stat_forget_cgroup(struct cpu_stat *cpu_stat)
{
	cpu_stat->knows_watched = false;
}
