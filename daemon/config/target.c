#include "daemon/config/target.h"

#include <linux/hw_breakpoint.h>

#include "daemon/config/breakpoints.h"
#include "events/open_errors.h"
#include "events/probe.h"
#include "events/spec/memory.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define DAEMON_HZ 99
#define RECORD_HZ 999
#define DEFAULT_MAX_CPU 1
#define DEFAULT_MAX_MEMORY (256 << 20)
#define DEFAULT_STACK_SIZE (32 << 10)
#define DEFAULT_TIMELINE_SIZE (256 << 20)
#define TYPICAL_OPERATIONS_PER_SECOND UINT64_C(3000000000)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define NODES "/sys/devices/system/node"
#define DEFAULT_SLICE (10 * SECOND)

static struct rate rate_for(const struct scope *scope, const struct event *event)
{
	bool is_daemon = scope->kind == SCOPE_MACHINE;

	if (rate_is_set(event->rate) || rate_is_set(scope->settings.rate))
		return rate_is_set(event->rate) ? event->rate : scope->settings.rate;
	/* A daemon must be able to slow down; a trap costs the same whether it is sampled or not.
	 */
	if (event->kind == EVENT_BREAKPOINT || (event->kind == EVENT_TRACEPOINT && !is_daemon))
		return (struct rate){ .period = 1 };
	return (struct rate){ .frequency = is_daemon ? DAEMON_HZ : RECORD_HZ };
}

/* Those that the machine has and that may be opened; else the registers have to do. */
static void choose_memory_events(struct scope *scope, struct texts *notes)
{
	scoped(pmus_release) struct pmus pmus = { 0 };
	scoped(event_list_release) struct event_list found = { 0 };
	struct sampler_config *sampler = &scope->sampler;

	pmus_load(PMU_ROOT, &pmus);
	memory_events_find(&pmus, &found);
	vec_each(event, &found) {
		/* These two refuse a trial that lacks their companions. */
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

static void choose_events(struct scope *scope, struct texts *notes)
{
	const struct settings *settings = &scope->settings;
	struct sampler_config *sampler = &scope->sampler;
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
		choose_memory_events(scope, notes);
	if (!sampler->event_count)
		sampler->events[sampler->event_count++] = event_cpu_clock;
	if (has_hardware)
		try_cycle_counter(notes);
	for (struct event *event = sampler->events; event < sampler->events + sampler->event_count;
	     event++) {
		event->rate = rate_for(scope, event);
		if (event->is_spe && event->rate.frequency) /* it knows only periods */
			event->rate = (struct rate){ .period = TYPICAL_OPERATIONS_PER_SECOND /
							       event->rate.frequency };
		sampler->registers |= settings->memory && !event->precise &&
				      event->unit != UNIT_OCCURRENCES &&
				      event->kind != EVENT_OFF_CPU;
	}
}

static void choose_defaults(struct scope *scope)
{
	struct settings *settings = &scope->settings;
	bool is_rate_given = rate_is_set(settings->rate);

	for (size_t i = 0; i < settings->event_count; i++)
		is_rate_given |= rate_is_set(settings->events[i].rate);
	if (!is_rate_given && scope->kind == SCOPE_MACHINE && settings->max_cpu <= 0)
		settings->max_cpu = DEFAULT_MAX_CPU;
	if (!settings->max_memory)
		settings->max_memory = DEFAULT_MAX_MEMORY;
	if (!settings->stack_size)
		settings->stack_size = DEFAULT_STACK_SIZE;
	settings->timeline |= settings->memory || settings->timeline_size;
	if (!settings->timeline_size)
		settings->timeline_size = DEFAULT_TIMELINE_SIZE;
	if (!settings->slice)
		settings->slice = DEFAULT_SLICE;
}

/* A timer for each thread starts afresh with it, and so misses most processes that live for less
 * than a period. Whole CPUs are therefore sampled wherever that is allowed. */
static void choose_threads(struct scope *scope)
{
	scoped(pids_release) struct pids family = { 0 };
	struct sampler_config *sampler = &scope->sampler;

	if (scope->kind == SCOPE_MACHINE)
		return;
	vec_add(&family, scope->pid);
	if (scope->kind == SCOPE_PROCESS)
		pids_add_descendants(&family);
	vec_each(pid, &family)
		pids_of_threads(*pid, &scope->threads);
	if (!scope->threads.len)
		vec_add(&scope->threads, scope->pid);
	sampler->threads = scope->threads.at;
	sampler->thread_count = scope->threads.len;
	sampler->by_thread = !scope->settings.cgroup && !perf_may_sample_cpus();
	sampler->start_at_exec =
		sampler->by_thread && scope->kind == SCOPE_COMMAND && !scope->is_loaded;
	scope->flags |= sampler->by_thread ? DB_PER_THREAD : 0;
}

static void identify_machine(struct scope *scope)
{
	scoped(buf_release) struct buf id = { 0 };
	struct stat st;

	scope->in_pid_namespace =
		stat("/proc/self/ns/pid", &st) == 0 && st.st_ino != INITIAL_PID_NAMESPACE;
	gethostname(scope->host, sizeof(scope->host) - 1);
	if (!failed(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", sizeof(scope->boot_id),
			      &id)))
		memcpy(scope->boot_id, id.data,
		       MIN(strcspn(buf_text(&id), "\n"), sizeof(scope->boot_id) - 1));
}

/* In a pid namespace, the idle task has the same pid as every process outside: 0. */
static enum idle_task choose_idle_task(const struct scope *scope)
{
	if (scope->cgroup_path && !streq(scope->cgroup_path, "/"))
		return IDLE_ELSEWHERE;
	return scope->kind == SCOPE_MACHINE && !scope->in_pid_namespace && !scope->sampler.user_only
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

static struct error *open_cgroup(struct scope *scope)
{
	TRY(cgroups_open(&scope->cgroups, scope->settings.cgroup, &scope->sampler.cgroup,
			 &scope->cgroup_dir));
	scope->cgroup_path = cgroups_path_of_dir(&scope->cgroups, scope->cgroup_dir);
	if (scope->kind == SCOPE_MACHINE ||
	    cgroups_holds(&scope->cgroups, scope->cgroup_path, scope->pid))
		return NULL;
	if (scope->kind == SCOPE_PROCESS)
		return error_remedy(error_failed("process %u is not in the cgroup %s", scope->pid,
						 scope->cgroup_path),
				    "leave --cgroup out");
	return cgroups_admit(scope->sampler.cgroup, scope->cgroup_path, scope->pid);
}

struct error *scope_resolve(struct scope *scope, struct texts *notes)
{
	const struct settings *settings = &scope->settings;
	struct sampler_config *sampler = &scope->sampler;

	scope->resolved = true;
	sampler->cgroup = -1;
	cgroups_init(&scope->cgroups);
	if (settings->cgroup)
		TRY(open_cgroup(scope));
	allow_many_descriptors(); /* two or more for each CPU, and for each watched thread */
	identify_machine(scope);
	choose_defaults(scope);
	choose_threads(scope);
	choose_events(scope, notes);
	sampler->call_chains = settings->stacks != STACKS_NONE;
	sampler->stack_copy = settings->stacks == STACKS_UNWIND ? settings->stack_size : 0;
	sampler->ring_memory = settings->max_memory / 4;
	sampler->user_only = !perf_may_sample_kernel();
	sampler->idle_task = choose_idle_task(scope);
	sampler->data_addresses = settings->timeline;
	sampler->data_mappings = settings->memory && !sampler->registers;
	scope->nodes = settings->timeline ? list_nodes() : NULL;
	scope->flags |= (sampler->registers ? DB_HAS_REGISTERS : 0U) |
			(settings->separate.threads ? DB_HAS_THREADS : 0U) |
			(settings->separate.cpus ? DB_HAS_CPUS : 0U) |
			(sampler->call_chains ? DB_HAS_STACKS : 0U) |
			(sampler->user_only ? DB_USER_ONLY : 0U);
	return breakpoints_settle(sampler->events, sampler->event_count,
				  scope->kind != SCOPE_MACHINE, notes);
}

bool scope_reopen_cgroup(struct scope *scope)
{
	struct stat old;
	struct stat now;

	if (!scope->cgroup_dir || fstat(scope->sampler.cgroup, &old) != 0 ||
	    stat(scope->cgroup_dir, &now) != 0 || old.st_ino == now.st_ino)
		return false;
	scoped(fd_close) int fd = open(scope->cgroup_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && dup3(fd, scope->sampler.cgroup, O_CLOEXEC) >= 0;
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

void scope_describe(const struct scope *scope, const struct sampler *sampler, unsigned divisor,
		    struct db_tables *tables)
{
	struct db_setup setup = { .flags = scope->flags,
				  .cpus = (uint32_t)sampler_cpu_count(sampler) };

	setup.host = strpool_add(&tables->strings, scope->host);
	setup.boot_id = strpool_add(&tables->strings, scope->boot_id);
	setup.cgroup = strpool_add(&tables->strings, scope->cgroup_path);
	setup.nodes = strpool_add(&tables->strings, scope->nodes);
	setup.command = strpool_add(&tables->strings, scope->command);
	tables->slices.at->setup = set_intern(&tables->setups, &setup);
	for (size_t i = 0; i < tables->tallies.len; i++) {
		struct db_tally *tally = &tables->tallies.at[i];
		struct rate rate = event_slowed(&scope->sampler.events[i], divisor);

		tally->frequency = rate.frequency;
		tally->period = rate.period;
		tally->flags = flags_of(&scope->sampler.events[i], sampler_precision(sampler, i));
		if (scope->sampler.user_only && (tally->flags & DB_EVENT_CYCLES))
			tally->flags |= DB_EVENT_PARTIAL;
	}
}

void scope_release(struct scope *scope)
{
	if (scope->resolved)
		fd_close(&scope->sampler.cgroup);
	cgroups_release(&scope->cgroups);
	pids_release(&scope->threads);
	free(TAKE(scope->cgroup_path));
	free(TAKE(scope->cgroup_dir));
	free(TAKE(scope->nodes));
}
