#include "utils/common/counting.h"

#include "daemon/config/breakpoints.h"
#include "daemon/proc/cgroups.h"
#include "daemon/proc/procfs.h"
#include "events/open_errors.h"
#include "events/probe.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

struct run {
	struct counting *counting;
	struct counter_config config;
	VEC(struct counted) locations;
	struct counters *counters;
	struct pollfd fds[WORKLOAD_SLOTS];
	int64_t began, reported;
};

static void run_release(struct run *run)
{
	counters_close(run->counters);
	vec_release(&run->locations);
	fd_close(&run->config.cgroup);
}

static bool counts_cpus(const struct counting *counting)
{
	return counting->all_cpus || counting->cpus.len || counting->cgroup;
}

static struct error *check_choice(const struct counting *counting)
{
	const struct workload *workload = &counting->workload;
	bool has_running = workload->pid || counting->threads.len;

	if (has_running && (workload->words.len || counts_cpus(counting)))
		return error_remedy(
			error_usage("a running process goes with no command, CPUs or cgroup"),
			"give only one of them");
	if (!has_running && !workload->words.len && !counts_cpus(counting))
		return error_remedy(error_usage("there is nothing to count"),
				    "give a command, a process, CPUs or a cgroup; see --help");
	if (counting->by_cpu && !counts_cpus(counting))
		return error_remedy(error_usage("only CPUs and cgroups are counted by CPU"),
				    "count all CPUs, or the command in a cgroup");
	if (counting->by_thread && !has_running)
		return error_remedy(error_usage("only a running process is counted by thread"),
				    "start the command, and give its pid");
	return NULL;
}

static void choose_events(struct counting *counting)
{
	scoped(event_list_release) struct event_list usual = { 0 };

	error_free(events_parse_here(counts_cpus(counting) && !counting->cgroup ? "cpu-clock"
										: "task-clock",
				     &counting->events));
	error_free(events_parse_here(
		"cs,migrations,faults,cycles,instructions,branches,branch-misses", &usual));
	vec_each(event, &usual) {
		if (!(counting->user_only && event_needs_kernel(event)) &&
		    !perf_try(event, USE_COUNT))
			vec_add(&counting->events, *event);
	}
}

static struct error *open_cgroup(struct run *run)
{
	scoped(cgroups_release) struct cgroups cgroups = { 0 };
	scoped(free_pointer) char *dir = NULL;
	uint32_t command = (uint32_t)run->counting->workload.child.pid;

	cgroups_init(&cgroups);
	TRY(cgroups_open(&cgroups, run->counting->cgroup, &run->config.cgroup, &dir));
	scoped(free_pointer) char *path = cgroups_path_of_dir(&cgroups, dir);

	if (!command || cgroups_holds(&cgroups, path, command))
		return NULL;
	return cgroups_admit(run->config.cgroup, path, command);
}

static struct error *choose_cpus(struct run *run)
{
	const struct cpu_list *wanted = &run->counting->cpus;
	scoped(cpus_release) struct cpu_list online = { 0 };

	TRY(cpus_online(&online));
	vec_each(cpu, wanted) {
		if (!cpus_contain(&online, *cpu))
			return error_remedy(error_failed("CPU %d is not online", *cpu),
					    "see /sys/devices/system/cpu/online");
	}
	vec_each(cpu, &online) {
		if (!wanted->len || cpus_contain(wanted, *cpu))
			vec_add(&run->locations, { -1, *cpu });
	}
	return run->counting->cgroup ? open_cgroup(run) : NULL;
}

static void choose_threads(struct run *run)
{
	const struct counting *counting = run->counting;
	scoped(pids_release) struct pids family = { 0 };
	scoped(pids_release) struct pids threads = { 0 };

	vec_each(tid, &counting->threads)
		vec_add(&threads, (uint32_t)*tid);
	if (!threads.len) {
		vec_add(&family, (uint32_t)counting->workload.pid);
		pids_add_descendants(&family);
	}
	vec_each(pid, &family)
		pids_of_threads(*pid, &threads);
	pids_sort_unique(&threads);
	vec_each(tid, &threads)
		vec_add(&run->locations, { (int)*tid, -1 });
}

static struct error *report(struct run *run)
{
	const struct counting *counting = run->counting;
	size_t events = counting->events.len;
	bool is_apart = counting->by_cpu || counting->by_thread;
	scoped(free_pointer) struct counter_value *values =
		ecalloc(run->locations.len * events, sizeof(*values));
	scoped(free_pointer) struct counts *counts = ecalloc(run->locations.len, sizeof(*counts));
	int64_t now = clock_monotonic();

	counters_read(run->counters, values);
	for (size_t i = events; !is_apart && i < run->locations.len * events; i++) {
		struct counter_value *sum = &values[i % events];

		sum->value += values[i].value;
		sum->estimate += values[i].estimate;
		sum->enabled += values[i].enabled;
		sum->running += values[i].running;
	}
	for (size_t i = 0; i < run->locations.len; i++)
		counts[i] = (struct counts){ is_apart ? run->locations.at[i]
						      : (struct counted){ -1, -1 },
					     values + i * events, run->reported - run->began,
					     now - run->began };
	run->reported = now;
	return counting->report(counting->context, counts, is_apart ? run->locations.len : 1);
}

static bool threads_have_ended(const struct counting *counting)
{
	vec_each(tid, &counting->threads) {
		if (kill(*tid, 0) == 0 || errno != ESRCH)
			return false;
	}
	return counting->threads.len > 0;
}

static struct error *watch(struct run *run)
{
	struct counting *counting = run->counting;
	struct workload *workload = &counting->workload;

	counters_start(run->counters);
	run->began = run->reported = clock_monotonic();
	workload_start(workload);
	for (uint64_t round = 1;;) {
		int64_t due = counting->interval ? run->began + (int64_t)round * counting->interval
						 : INT64_MAX;
		struct timespec wait =
			ns_timespec(MAX(MIN(due, workload->end) - clock_monotonic(), 0));

		ppoll(run->fds, WORKLOAD_SLOTS, &wait, NULL);
		if (workload_is_over(workload, run->fds) || threads_have_ended(counting))
			return report(run);
		if (clock_monotonic() < due)
			continue;
		struct error *err = report(run);

		if (!err && round++ != counting->max_intervals)
			continue;
		/* Wait for the command to exit, to get its exit code. */
		while (workload->child.pid && !workload_is_over(workload, run->fds))
			ppoll(run->fds, WORKLOAD_SLOTS, NULL, NULL);
		return err;
	}
}

struct error *counting_run(struct counting *counting, struct texts *notes)
{
	scoped(run_release) struct run run = { .counting = counting, .config.cgroup = -1 };
	struct workload *workload = &counting->workload;
	struct event_list *events = &counting->events;

	TRY(check_choice(counting));
	counting->user_only = !perf_may_sample_kernel();
	if (!events->len)
		choose_events(counting);
	TRY(workload_prepare(workload, run.fds));
	TRY(workload_find_symbols(workload, events->at, events->len, notes));
	TRY(breakpoints_settle(events->at, events->len, workload->pid, notes));
	allow_many_descriptors();
	if (counts_cpus(counting))
		TRY(choose_cpus(&run));
	else
		choose_threads(&run);
	if (!run.locations.len)
		return error_failed("the process has ended");
	run.config = (struct counter_config){ events->at,
					      events->len,
					      run.locations.at,
					      run.locations.len,
					      run.config.cgroup,
					      counting->user_only,
					      workload->child.pid && !workload->child.is_traced };
	TRY(counters_open(&run.config, &run.counters));
	return watch(&run);
}

void counting_release(struct counting *counting)
{
	event_list_release(&counting->events);
	workload_release(&counting->workload);
	cpus_release(&counting->cpus);
	cpus_release(&counting->threads);
}
