#include "daemon/collect/feed.h"

#include "daemon/collect/idle.h"
#include "daemon/names/namer.h"
#include "libbase/clock.h"
#include "libimage/running/kernel.h"

#define LATELY (20 * MILLISECOND)

static const struct file_lookup *on_first_sample(void *context, struct mapped_file *file)
{
	return image_cache_request(((struct feed *)context)->image_cache, file);
}

static bool is_current_source(void *context, const struct mapped_file *source, int64_t born_at,
			      int64_t sampled_at)
{
	return image_cache_is_current(((struct feed *)context)->image_cache, source, born_at,
				      sampled_at);
}

static bool table_of(void *context, struct mapped_file *file, const struct unwind_table **out)
{
	return image_cache_table(((struct feed *)context)->image_cache, file, out);
}

static const char *cgroup_path(void *context, uint64_t id, uint32_t pid)
{
	return cgroups_path(&((struct feed *)context)->target->cgroups, id, pid);
}

static void on_sample(struct feed *feed, const struct record *record)
{
	const struct sampler_config *config = &feed->target->sampler;
	const struct event *event = &config->events[record->sample.event];

	/* The idle task's page faults and tracepoints always count. Its time counts only if it was
	 * serving an interrupt. */
	bool may_be_waiting =
		!record->pid && !feed->target->in_pid_namespace && !event_is_discrete(event);

	if (!record->sample.chain.len && event->kind != EVENT_BREAKPOINT && !may_be_waiting) {
		tracker_feed(feed->tracker, record);
		return;
	}
	struct record own = *record;

	strip_profiler_frames(&feed->functions.strip_frames, event->kind, &own.sample);
	if (may_be_waiting && !idle_sample_is_work(&feed->functions.interrupt_entries, &own.sample))
		return;
	own.sample.is_in_ring &= own.sample.chain.data == record->sample.chain.data;
	own.sample.ip -= event_reports_late(event);
	if (!config->call_chains) {
		own.sample.chain.len = 0;
		own.sample.stack = STACK_NOT_KEPT;
	}
	tracker_feed(feed->tracker, &own);
}

static void feed_sightings(struct feed *feed, int64_t horizon)
{
	for (struct record record; poller_next(feed->waiting.poller, horizon, &record);) {
		/* It was still on its way when later mappings were applied. */
		if (record.kind == RECORD_SAMPLE && record.time < feed->mapped_at) {
			record.kind = RECORD_SIGHTING;
			poller_forget_stacks(feed->waiting.poller);
		}
		record.sample.event = (uint32_t)feed->target->sampler.event_count;
		tracker_feed(feed->tracker, &record);
	}
}

static void on_record(void *context, const struct record *record)
{
	struct feed *feed = context;

	if (record->kind == RECORD_SAMPLE) {
		if (record->pid && record->pid != NO_PID) {
			feed->sampled_at = record->time;
			poller_notice(feed->waiting.poller, record->tid, record->sample.cgroup);
		}
		on_sample(feed, record);
		return;
	}
	feed_sightings(feed, record->time);
	if (record->kind == RECORD_CGROUP) {
		cgroups_add(&feed->target->cgroups, record->cgroup, record->text);
		feed->saw_cgroup = true;
		return;
	}
	if (record->kind == RECORD_MAP)
		feed->mapped_at = record->time;
	feed->processes += record->kind == RECORD_FORK && record->pid == record->tid;
	tracker_feed(feed->tracker, record);
}

static int64_t on_gap(void *context)
{
	((struct feed *)context)->target->cgroups.wants_walk = true;
	return feed_read_processes(context);
}

static void on_end_of_round(void *context)
{
	tracker_end_round(((struct feed *)context)->tracker);
}

void feed_drain(struct feed *feed, struct sampler *sampler, int64_t horizon)
{
	poller_collect(feed->waiting.poller);
	sampler_drain(sampler, horizon,
		      &(struct record_sink){ feed, on_record, on_gap, on_end_of_round });
	feed_sightings(feed, horizon);
	if (horizon - feed->sampled_at < LATELY)
		poller_nudge(feed->waiting.poller);
}

int64_t feed_read_processes(struct feed *feed)
{
	scoped(pids_release) struct pids pids = { 0 };
	int64_t now = clock_monotonic();

	tracker_list_pids(feed->tracker, &pids);
	if (feed->target->kind == TARGET_MACHINE)
		pids_of_all(&pids);
	else
		pids_add_descendants(&pids);
	pids_sort_unique(&pids);
	vec_each(pid, &pids) {
		if (*pid && *pid != NO_PID)
			tracker_distrust(feed->tracker, *pid, now);
	}
	return now;
}

static void take_reading(void *context, struct proc_reading *reading)
{
	struct feed *feed = context;

	if (reading->cgroups)
		cgroups_absorb(&feed->target->cgroups, reading->cgroups);
	else
		tracker_adopt(feed->tracker, &reading->process, reading->exists);
}

size_t feed_exchange_readings(struct feed *feed)
{
	struct cgroups *cgroups = &feed->target->cgroups;
	size_t taken = 0;

	if (cgroups->wants_walk)
		proc_reader_walk(feed->reader, cgroups);
	cgroups->wants_walk = false;
	/* A reading lets held records through, which may call for further readings. */
	for (size_t before = 1; before != taken;) {
		scoped(pids_release) struct pids wanted = { 0 };

		tracker_take_rescans(feed->tracker, &wanted);
		vec_each(pid, &wanted)
			proc_reader_read(feed->reader, *pid);
		before = taken;
		taken += proc_reader_take(feed->reader, take_reading, feed);
	}
	return taken;
}

void kernel_functions_load(const struct target *target, struct kernel_functions *out)
{
	bool has_discrete = false;

	for (size_t i = 0; i < target->sampler.event_count; i++)
		has_discrete |= event_is_discrete(&target->sampler.events[i]);
	if (has_discrete && !target->sampler.user_only)
		kernel_read_functions(KALLSYMS, is_profiler_frame, &out->strip_frames.functions);
	if (target->sampler.idle_task == IDLE_SAMPLED)
		kernel_read_functions(KALLSYMS, idle_is_interrupt_entry, &out->interrupt_entries);
}

void kernel_functions_release(struct kernel_functions *functions)
{
	strip_frames_release(&functions->strip_frames);
	symtab_release(&functions->interrupt_entries);
}

static struct tracker_config configure(struct feed *feed)
{
	const struct target *target = feed->target;
	const struct settings *settings = &target->settings;
	/* The tracker needs only the rate of off-cpu, which is always the last event. */
	struct rate rate = target->sampler.events[target->sampler.event_count - 1].rate;

	image_cache_want_tables(feed->image_cache, settings->stacks == STACKS_UNWIND);
	namer_configure(feed->namer,
			&(struct namer_config){ .container_dirs = settings->container_state,
						.reads_memory = settings_languages(settings) ||
								settings->cgroup ||
								target->kind != TARGET_MACHINE,
						.reads_titles = settings->separate.titles });
	return (struct tracker_config){
		.namer = feed->namer,
		.languages = feed->languages,
		.reads_proc = true,
		.off_cpu_period = rate.frequency ? SECOND / rate.frequency : rate.period,
		.polled_event = (uint32_t)target->sampler.event_count,
		.table_of = table_of,
		.separate_threads = target->settings.separate.threads,
		.separate_cpus = target->settings.separate.cpus,
		.family_only = target->kind != TARGET_MACHINE && !target->sampler.by_thread,
		.pid_0_is_foreign = target->in_pid_namespace,
		.keeps_timeline = settings->timeline,
		.keeps_registers = target->sampler.registers,
		.kernel = feed->kernel_map,
		.context = feed,
		.identify = on_first_sample,
		.cgroup_path = cgroup_path,
	};
}

static void start_counting(struct feed *feed)
{
	const struct sampler_config *sampler = &feed->target->sampler;
	size_t count = 0;

	for (; count < sampler->event_count; count++)
		feed->event_names[count] = sampler->events[count].name;
	if (feed->waiting.poller)
		feed->event_names[count++] = DB_POLLED_WAITS;
	aggregator_init(&feed->aggregator, feed->event_names, count);
}

void feed_start(struct feed *feed, int wakeup)
{
	struct target *target = feed->target;

	feed->reader = proc_reader_new(wakeup);
	kernel_functions_load(target, &feed->functions);
	feed->kernel_map = kernel_map_new();
	feed->languages->functions.sources =
		(struct source_views){ on_first_sample, is_current_source, .context = feed };
	const struct tracker_config config = configure(feed);

	start_counting(feed);
	feed->tracker = tracker_new(&config, &feed->aggregator);
	cgroups_walk(&target->cgroups);
	if (target->kind != TARGET_MACHINE)
		tracker_expect(feed->tracker, target->pid);
	if (target->kind != TARGET_COMMAND || target->is_loaded)
		feed_read_processes(feed);
}

int64_t feed_change(struct feed *feed, const struct settings *before, int64_t now)
{
	struct target *target = feed->target;
	const struct tracker_config config = configure(feed);

	tracker_reconfigure(feed->tracker, &config);
	if (target->settings.stacks == STACKS_UNWIND &&
	    (before->stacks != STACKS_UNWIND || before->max_memory != target->settings.max_memory ||
	     (!settings_languages(before) && settings_languages(&target->settings)))) {
		image_cache_clear(feed->image_cache);
		tracker_renew_files(feed->tracker);
	}
	aggregator_release(&feed->aggregator);
	start_counting(feed);
	return now + 1;
}

bool feed_release(struct feed *feed)
{
	tracker_free(TAKE(feed->tracker));
	if (feed->kernel_map)
		kernel_map_free(TAKE(feed->kernel_map));
	kernel_functions_release(&feed->functions);
	aggregator_release(&feed->aggregator);
	bool has_no_poller = waiting_close(&feed->waiting);

	return proc_reader_free(TAKE(feed->reader)) && has_no_poller;
}
