#include "daemon/config/target.h"

#include <linux/hw_breakpoint.h>

#include "daemon/config/breakpoints.h"
#include "daemon/threads/budget.h"
#include "events/open_errors.h"
#include "events/probe.h"
#include "events/spec/memory.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define DAEMON_HZ 99
#define RECORD_HZ 999
#define DEFAULT_MAX_CPU 1
#define DEFAULT_MAX_MEMORY (256 << 20)
/* Further CPUs add to the default, for their rings. The systemd unit allows for the largest sum. */
#define CPUS_IN_DEFAULT_MEMORY 32
#define MEMORY_PER_CPU (1 << 20)
#define LARGEST_DEFAULT_MEMORY (512 << 20)
#define DEFAULT_COPY (32 << 10)
#define LARGEST_COPY 64000 /* a whole record has less than 64 KB */
#define DEFAULT_STACK_SIZE (256 << 10)
#define DEFAULT_TIMELINE_SIZE (256 << 20)
#define TYPICAL_OPERATIONS_PER_SECOND UINT64_C(3000000000)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define NODES "/sys/devices/system/node"
#define DEFAULT_SLICE (10 * SECOND)

static struct rate rate_for(const struct target *target, const struct event *event)
{
	bool is_daemon = target->kind == TARGET_MACHINE;

	if (rate_is_set(event->rate) || rate_is_set(target->settings.rate))
		return rate_is_set(event->rate) ? event->rate : target->settings.rate;
	/* A daemon samples tracepoints by frequency, so that it can be throttled. A breakpoint's
	 * trap costs the same whether it is sampled or not. */
	if (event->kind == EVENT_BREAKPOINT || (event->kind == EVENT_TRACEPOINT && !is_daemon))
		return (struct rate){ .period = 1 };
	return (struct rate){ .frequency = is_daemon ? DAEMON_HZ : RECORD_HZ };
}

/* Chooses the memory events that the machine has and that may be opened. With none, registers are
 * sampled instead. */
static void choose_memory_events(struct target *target, struct texts *notes)
{
	scoped(pmus_release) struct pmus pmus = { 0 };
	scoped(event_list_release) struct event_list found = { 0 };
	struct sampler_config *sampler = &target->sampler;

	pmus_load(PMU_ROOT, &pmus);
	memory_events_find(&pmus, &found);
	vec_each(event, &found) {
		/* SPE cannot be tried on its own, nor can an event that needs a group leader
		 * (ENODATA). */
		int errnum = event->is_spe ? 0 : perf_try(event, USE_SAMPLE);

		if ((!errnum || errnum == ENODATA) && sampler->event_count < MAX_EVENTS)
			sampler->events[sampler->event_count++] = *event;
	}
	if (!sampler->event_count)
		texts_add(
			notes,
			"loads and stores cannot be sampled here, so registers are kept instead, and 'everprof c2c' gives an estimate");
}

static void try_cycle_counter(struct texts *notes)
{
	scoped(event_list_release) struct event_list cycles = { 0 };

	if (!failed(events_parse_here(event_cycles.name, &cycles)) &&
	    !perf_try(cycles.at, USE_SAMPLE) && !perf_delivers_samples(cycles.at))
		texts_add(
			notes,
			"in a trial, this machine's cycle counter gave no samples, as in some virtual machines; if there are none, use --event cpu-clock");
}

static void choose_events(struct target *target, struct texts *notes)
{
	const struct settings *settings = &target->settings;
	struct sampler_config *sampler = &target->sampler;
	bool has_hardware = false;

	for (int last = 0; last < 2; last++) {
		for (const struct event *event = settings->events;
		     event < settings->events + settings->event_count; event++) {
			has_hardware |= event->kind == EVENT_HARDWARE;
			if ((event->kind == EVENT_OFF_CPU) == last)
				sampler->events[sampler->event_count++] = *event;
		}
	}
	if (settings->memory && !sampler->event_count)
		choose_memory_events(target, notes);
	if (!sampler->event_count)
		sampler->events[sampler->event_count++] = event_cpu_clock;
	if (has_hardware)
		try_cycle_counter(notes);
	for (struct event *event = sampler->events; event < sampler->events + sampler->event_count;
	     event++) {
		event->rate = rate_for(target, event);
		if (event->is_spe && event->rate.frequency) /* SPE supports only periods */
			event->rate = (struct rate){ .period = TYPICAL_OPERATIONS_PER_SECOND /
							       event->rate.frequency };
		sampler->registers |= settings->memory && !event->precise &&
				      event->unit != UNIT_OCCURRENCES &&
				      event->kind != EVENT_OFF_CPU;
	}
}

static struct error *choose_polls(struct target *target)
{
	const struct settings *settings = &target->settings;
	const struct sampler_config *sampler = &target->sampler;
	bool is_daemon = target->kind == TARGET_MACHINE;
	bool is_traced = sampler->events[sampler->event_count - 1].kind == EVENT_OFF_CPU;

	if (settings->waiting == WAITING_ON && !is_daemon)
		return error_remedy(error_usage("only the daemon polls what threads wait for"),
				    "in place of --waiting, give -e cpu-clock -e off-cpu");
	if (settings->waiting == WAITING_ON && !is_traced && sampler->event_count == MAX_EVENTS)
		return error_remedy(
			error_usage("waiting counts as one of at most %d events", MAX_EVENTS),
			"leave out an event, or --waiting");
	target->wants_polls = settings->waiting == WAITING_BY_DEFAULT
				      ? is_daemon && !settings->event_count && !settings->memory
				      : settings->waiting == WAITING_ON && !is_traced;
	return NULL;
}

static void choose_defaults(struct target *target)
{
	struct settings *settings = &target->settings;
	bool is_rate_given = rate_is_set(settings->rate);

	for (size_t i = 0; i < settings->event_count; i++)
		is_rate_given |= rate_is_set(settings->events[i].rate);
	if (!is_rate_given && target->kind == TARGET_MACHINE && settings->max_cpu <= 0)
		settings->max_cpu = DEFAULT_MAX_CPU;
	settings->timeline |= settings->memory || settings->timeline_size;
	if (!settings->timeline_size)
		settings->timeline_size = DEFAULT_TIMELINE_SIZE;
	if (!settings->slice)
		settings->slice = DEFAULT_SLICE;
}

static void choose_memory(struct target *target, struct texts *notes)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	uint64_t *cap = &target->settings.max_memory;
	uint64_t allowed = cgroups_own_memory_limit(&target->cgroups) ?: UINT64_MAX;

	error_free(cpus_online(&cpus));
	size_t further = cpus.len - MIN(cpus.len, CPUS_IN_DEFAULT_MEMORY);

	if (*cap > allowed)
		texts_add(
			notes,
			"--max-memory is lowered to the %s that this process's cgroup allows; under systemd, raise MemoryMax with 'systemctl edit everprof'",
			show_bytes(allowed).text);
	if (!*cap)
		*cap = MIN(DEFAULT_MAX_MEMORY + further * MEMORY_PER_CPU, LARGEST_DEFAULT_MEMORY);
	*cap = MIN(*cap, allowed);
}

/* A per-thread timer starts anew with each thread, and so misses most processes that live for less
 * than a period. Whole CPUs are therefore sampled wherever that is allowed. */
static void choose_threads(struct target *target)
{
	scoped(pids_release) struct pids family = { 0 };
	struct sampler_config *sampler = &target->sampler;

	if (target->kind == TARGET_MACHINE)
		return;
	vec_add(&family, target->pid);
	if (target->kind == TARGET_PROCESS)
		pids_add_descendants(&family);
	vec_each(pid, &family)
		pids_of_threads(*pid, &target->threads);
	if (!target->threads.len)
		vec_add(&target->threads, target->pid);
	sampler->threads = target->threads.at;
	sampler->thread_count = target->threads.len;
	sampler->by_thread = !target->settings.cgroup && !perf_may_sample_cpus();
	sampler->start_at_exec =
		sampler->by_thread && target->kind == TARGET_COMMAND && !target->is_loaded;
	target->flags |= sampler->by_thread ? DB_PER_THREAD : 0;
}

static void identify_machine(struct target *target)
{
	scoped(buf_release) struct buf id = { 0 };
	struct stat st;

	target->in_pid_namespace =
		stat("/proc/self/ns/pid", &st) == 0 && st.st_ino != INITIAL_PID_NAMESPACE;
	gethostname(target->host, sizeof(target->host) - 1);
	if (!failed(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", sizeof(target->boot_id),
			      &id)))
		memcpy(target->boot_id, id.data,
		       MIN(strcspn(buf_text(&id), "\n"), sizeof(target->boot_id) - 1));
}

/* In a pid namespace, the idle task has the same pid as every process outside: 0. */
static enum idle_task choose_idle_task(const struct target *target)
{
	if (target->cgroup_path && !streq(target->cgroup_path, "/"))
		return IDLE_ELSEWHERE;
	return target->kind == TARGET_MACHINE && !target->in_pid_namespace &&
			       !target->sampler.user_only
		       ? IDLE_SAMPLED
		       : IDLE_EXCLUDED;
}

static char *list_nodes(void)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(buf_release) struct buf list = { 0 };

	dir_list_sorted(AT_FDCWD, NODES, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *path = eformat(NODES "/%s/cpulist", *name);
		scoped(free_pointer) char *cpus =
			text_after(*name, "node") ? file_first_line(AT_FDCWD, path) : NULL;

		if (cpus)
			buf_printf(&list, "%s%s:%s", list.len ? " " : "", text_after(*name, "node"),
				   cpus);
	}
	return estrdup(buf_text(&list));
}

static struct error *open_cgroup(struct target *target)
{
	TRY(cgroups_open(&target->cgroups, target->settings.cgroup, &target->sampler.cgroup,
			 &target->cgroup_dir));
	target->cgroup_path = cgroups_path_of_dir(&target->cgroups, target->cgroup_dir);
	if (target->kind == TARGET_MACHINE ||
	    cgroups_holds(&target->cgroups, target->cgroup_path, target->pid))
		return NULL;
	if (target->kind == TARGET_PROCESS)
		return error_remedy(error_failed("process %u is not in the cgroup %s", target->pid,
						 target->cgroup_path),
				    "leave --cgroup out");
	return cgroups_admit(target->sampler.cgroup, target->cgroup_path, target->pid);
}

struct error *target_resolve(struct target *target, struct texts *notes)
{
	const struct settings *settings = &target->settings;
	struct sampler_config *sampler = &target->sampler;

	target->resolved = true;
	sampler->cgroup = -1;
	cgroups_init(&target->cgroups);
	if (settings->cgroup)
		TRY(open_cgroup(target));
	allow_many_descriptors(); /* two or more for each CPU, and for each watched thread */
	identify_machine(target);
	choose_defaults(target);
	choose_memory(target, notes);
	choose_threads(target);
	choose_events(target, notes);
	TRY(choose_polls(target));
	sampler->call_chains = settings->stacks != STACKS_NONE;
	sampler->stack_copy = settings->stacks == STACKS_UNWIND
				      ? MIN(settings->stack_size ?: DEFAULT_COPY, LARGEST_COPY)
				      : 0;
	sampler->most_stack = settings->stack_size ?: DEFAULT_STACK_SIZE;
	sampler->ring_memory = budget_for_rings(settings->max_memory);
	sampler->user_only = !perf_may_sample_kernel();
	sampler->idle_task = choose_idle_task(target);
	sampler->data_addresses = settings->timeline;
	sampler->data_mappings = settings->memory && !sampler->registers;
	target->nodes = settings->timeline ? list_nodes() : NULL;
	target->flags |= (sampler->registers ? DB_HAS_REGISTERS : 0U) |
			 (settings->separate.threads ? DB_HAS_THREADS : 0U) |
			 (settings->separate.titles ? DB_HAS_TITLES : 0U) |
			 (settings->separate.cpus ? DB_HAS_CPUS : 0U) |
			 (sampler->call_chains ? DB_HAS_STACKS : 0U) |
			 (sampler->user_only ? DB_USER_ONLY : 0U);
	return breakpoints_settle(sampler->events, sampler->event_count,
				  target->kind != TARGET_MACHINE, notes);
}

bool target_reopen_cgroup(struct target *target)
{
	struct stat old;
	struct stat now;

	if (!target->cgroup_dir || fstat(target->sampler.cgroup, &old) != 0 ||
	    stat(target->cgroup_dir, &now) != 0 || old.st_ino == now.st_ino)
		return false;
	scoped(fd_close) int fd = open(target->cgroup_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && dup3(fd, target->sampler.cgroup, O_CLOEXEC) >= 0;
}

static uint32_t flags_of(const struct event *event, unsigned precision)
{
	unsigned levels = event->modifiers & (ONLY_USER | ONLY_KERNEL);
	bool is_exact = (precision >= 2 && event->kind <= EVENT_DEVICE) ||
			event->kind == EVENT_OFF_CPU ||
			(event_is_discrete(event) &&
			 (event->kind != EVENT_BREAKPOINT || event->access != HW_BREAKPOINT_RW));

	return (event->unit == UNIT_NANOSECONDS ? DB_EVENT_TIME | DB_EVENT_WEIGHED : 0U) |
	       (event->unit == UNIT_CYCLES ? DB_EVENT_CYCLES : 0U) |
	       (levels == ONLY_USER || levels == ONLY_KERNEL || event->misses_cores ||
				(event->modifiers & ONLY_GUESTS)
			? DB_EVENT_PARTIAL
			: 0U) |
	       (event->is_spe ? DB_EVENT_LABELLED | DB_EVENT_EXACT : 0U) |
	       (is_exact ? DB_EVENT_EXACT : 0U) |
	       (event_reports_late(event) ? DB_EVENT_WITHIN : 0U) |
	       (event_is_exhaustive(event) ? DB_EVENT_EXHAUSTIVE : 0U);
}

void target_describe(const struct target *target, const struct sampler *sampler, unsigned divisor,
		     struct slice_facts *facts, struct db_event_stats events[MAX_EVENTS])
{
	facts->host = target->host;
	facts->boot_id = target->boot_id;
	facts->cgroup = target->cgroup_path;
	facts->nodes = target->nodes;
	facts->command = target->command;
	facts->flags = target->flags;
	facts->cpus = (uint32_t)sampler_cpu_count(sampler);
	facts->timeline_size = target->settings.timeline_size;
	facts->events = events;
	for (size_t i = 0; i < target->sampler.event_count; i++) {
		struct db_event_stats *stats = &events[i];
		struct rate rate = event_slowed(&target->sampler.events[i], divisor);

		stats->frequency = rate.frequency;
		stats->period = rate.period;
		stats->flags = flags_of(&target->sampler.events[i], sampler_precision(sampler, i));
		if (target->sampler.user_only && (stats->flags & DB_EVENT_CYCLES))
			stats->flags |= DB_EVENT_PARTIAL;
	}
}

void target_release(struct target *target)
{
	if (target->resolved)
		fd_close(&target->sampler.cgroup);
	cgroups_release(&target->cgroups);
	pids_release(&target->threads);
	free(TAKE(target->cgroup_path));
	free(TAKE(target->cgroup_dir));
	free(TAKE(target->nodes));
}
