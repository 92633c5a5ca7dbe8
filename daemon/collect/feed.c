#include "daemon/collect/feed.h"

#include "daemon/track/idle.h"
#include "libbase/clock.h"
#include "libimage/running/kernel.h"

static void on_first_sample(void *context, struct mapped_file *file)
{
	catalog_request(((struct intake *)context)->catalog, file);
}

static bool table_of(void *context, struct mapped_file *file, const struct unwind_table **out)
{
	return catalog_table(((struct intake *)context)->catalog, file, out);
}

static const char *cgroup_path(void *context, uint64_t id, uint32_t pid)
{
	return cgroups_path(&((struct intake *)context)->scope->cgroups, id, pid);
}

static void on_sample(struct intake *intake, const struct record *record)
{
	const struct sampler_config *config = &intake->scope->sampler;
	const struct event *event = &config->events[record->sample.event];

	/* The idle task's page faults and tracepoints always count, and its time if it was work. */
	bool may_be_waiting =
		!record->pid && !intake->scope->in_pid_namespace && !event_is_discrete(event);

	if (!record->sample.chain.len && event->kind != EVENT_BREAKPOINT && !may_be_waiting) {
		tracker_feed(intake->tracker, record);
		return;
	}
	struct record own = *record;

	own_path_strip(&intake->own_path, event->kind, &own.sample);
	if (may_be_waiting && !idle_sample_is_work(&intake->interrupt_entries, &own.sample))
		return;
	own.sample.ip -= event_reports_late(event);
	if (!config->call_chains) {
		own.sample.chain.len = 0;
		own.sample.stack = STACK_NOT_KEPT;
	}
	tracker_feed(intake->tracker, &own);
}

static void on_record(void *context, const struct record *record)
{
	struct intake *intake = context;

	if (record->kind == RECORD_SAMPLE) {
		on_sample(intake, record);
		return;
	}
	if (record->kind == RECORD_CGROUP) {
		cgroups_learn(&intake->scope->cgroups, record->cgroup, record->text);
		intake->saw_cgroup = true;
		return;
	}
	if (record->kind == RECORD_MAP)
		intake->mapped_at = record->time;
	intake->processes += record->kind == RECORD_FORK && record->pid == record->tid;
	tracker_feed(intake->tracker, record);
}

static int64_t on_gap(void *context)
{
	return intake_read_processes(context);
}

struct record_sink intake_sink(struct intake *intake)
{
	return (struct record_sink){ intake, on_record, on_gap };
}

static bool read_process(struct intake *intake, uint32_t pid)
{
	scoped(snapshot_release) struct process_snapshot snapshot = { 0 };
	bool exists = snapshot_take(pid, &snapshot);

	if (exists)
		tracker_adopt(intake->tracker, &snapshot);
	return exists;
}

int64_t intake_read_processes(struct intake *intake)
{
	scoped(pids_release) struct pids pids = { 0 };
	int64_t now = clock_monotonic();

	tracker_list_pids(intake->tracker, &pids);
	if (intake->scope->kind == SCOPE_MACHINE)
		pids_of_all(&pids);
	else
		pids_add_descendants(&pids);
	pids_sort_unique(&pids);
	vec_each(pid, &pids) {
		if (!read_process(intake, *pid))
			tracker_forget(intake->tracker, *pid);
	}
	return now;
}

void intake_read_puzzling(struct intake *intake)
{
	scoped(pids_release) struct pids puzzling = { 0 };

	tracker_take_puzzling(intake->tracker, &puzzling);
	vec_each(pid, &puzzling)
		read_process(intake, *pid);
}

static struct tracker_config configure(struct intake *intake)
{
	const struct scope *scope = intake->scope;
	const struct settings *settings = &scope->settings;
	/* It matters only for off-cpu, which comes last. */
	struct rate rate = scope->sampler.events[scope->sampler.event_count - 1].rate;
	bool has_discrete = false;

	for (size_t i = 0; i < scope->sampler.event_count; i++) {
		intake->event_names[i] = scope->sampler.events[i].name;
		has_discrete |= event_is_discrete(&scope->sampler.events[i]);
	}
	if (has_discrete && !scope->sampler.user_only && !intake->own_path.functions.symbols.len)
		kernel_read_functions(KALLSYMS, own_path_has, &intake->own_path.functions);
	if (scope->sampler.idle_task == IDLE_SAMPLED && !intake->interrupt_entries.symbols.len)
		kernel_read_functions(KALLSYMS, idle_is_interrupt_entry,
				      &intake->interrupt_entries);
	catalog_want_tables(intake->catalog,
			    settings->stacks == STACKS_UNWIND ? settings->max_memory / 2 : 0);
	return (struct tracker_config){
		.waiting_memory = settings->max_memory / 8,
		.off_cpu_period = rate.frequency ? SECOND / rate.frequency : rate.period,
		.table_of = table_of,
		.separate_threads = scope->settings.separate.threads,
		.separate_cpus = scope->settings.separate.cpus,
		.family_only = scope->kind != SCOPE_MACHINE && !scope->sampler.by_thread,
		.pid_0_is_foreign = scope->in_pid_namespace,
		.keeps_ticks = settings->timeline,
		.keeps_registers = scope->sampler.registers,
		.kernel = intake->kernel_map,
		.context = intake,
		.identify = on_first_sample,
		.cgroup_path = cgroup_path,
	};
}

void intake_start(struct intake *intake)
{
	struct scope *scope = intake->scope;

	intake->kernel_map = kernel_map_new();
	const struct tracker_config config = configure(intake);

	aggregator_init(&intake->aggregator, intake->event_names, scope->sampler.event_count);
	intake->tracker = tracker_new(&config, &intake->aggregator);
	cgroups_walk(&scope->cgroups);
	if (scope->kind != SCOPE_MACHINE)
		tracker_expect(intake->tracker, scope->pid);
	if (scope->kind != SCOPE_COMMAND || scope->is_loaded)
		intake_read_processes(intake);
}

int64_t intake_change(struct intake *intake, const struct settings *before, int64_t now)
{
	struct scope *scope = intake->scope;
	const struct tracker_config config = configure(intake);

	tracker_reconfigure(intake->tracker, &config);
	if (scope->settings.stacks == STACKS_UNWIND &&
	    (before->stacks != STACKS_UNWIND || before->max_memory != scope->settings.max_memory)) {
		catalog_clear(intake->catalog);
		tracker_renew_files(intake->tracker);
	}
	aggregator_release(&intake->aggregator);
	aggregator_init(&intake->aggregator, intake->event_names, scope->sampler.event_count);
	cgroups_walk(&scope->cgroups);
	return now + 1;
}

void intake_release(struct intake *intake)
{
	tracker_free(TAKE(intake->tracker));
	if (intake->kernel_map)
		kernel_map_free(TAKE(intake->kernel_map));
	own_path_release(&intake->own_path);
	symtab_release(&intake->interrupt_entries);
	aggregator_release(&intake->aggregator);
}
