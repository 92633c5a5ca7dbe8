#include "daemon/import/import.h"

#include <linux/perf_event.h>

#include "daemon/images/translate.h"
#include "daemon/import/branches.h"
#include "daemon/import/identify.h"
#include "daemon/import/jit.h"
#include "daemon/import/kernel.h"
#include "daemon/track/tracker.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

#define MAX_SLICES 3600
#define MAX_NAMED 4

struct importer {
	struct import_job *job;
	struct db_writer *writer;
	struct binaries binaries;
	struct recorded_jit jit;
	struct address_space kernel;
	struct aggregator aggregator;
	struct tracker *tracker;
	struct resolver resolver; /* for branch records */
	uint32_t branch_event;	  /* the position of DB_BRANCHES_TAKEN; 0 without branch records */
	struct intmap cgroups;	  /* paths, by cgroup id */
	struct texts events;
	VEC(struct db_event_stats)
	stats;		       /* each event's rate and flags, and its losses in the open slice */
	uint32_t flags;	       /* as in db_setup */
	int64_t length, start; /* the length of a slice, and the start of the open one */
	uint64_t records;
};

static void importer_release(struct importer *im)
{
	if (im->tracker)
		resolver_release(&im->resolver);
	tracker_free(im->tracker);
	aggregator_release(&im->aggregator);
	address_space_release(&im->kernel);
	recorded_jit_close(&im->jit);
	binaries_release(&im->binaries);
	intmap_each(slot, &im->cgroups)
		free(slot->value);
	intmap_release(&im->cgroups);
	texts_release(&im->events);
	vec_release(&im->stats);
}

static const struct file_lookup *identify(void *context, struct mapped_file *file)
{
	/* A recording has no process memory to compare with the file. */
	static const struct file_lookup no_copy = { .is_no_copy = true };
	struct importer *im = context;
	const struct file_lookup *lookup = recorded_jit_identify(&im->jit, file);

	if (!lookup)
		binaries_load(&im->binaries, file);
	return lookup ?: &no_copy;
}

static const struct image_info *info_of(void *context, struct mapped_file *file)
{
	return file->lookup && file->lookup->request
		       ? recorded_jit_info(file)
		       : binaries_load(&((struct importer *)context)->binaries, file);
}

static bool table_of(void *context, struct mapped_file *file, const struct unwind_table **out)
{
	const struct image_info *info = info_of(context, file);

	*out = info ? &info->table : NULL;
	return true;
}

static const char *cgroup_path(void *context, uint64_t id, uint32_t pid)
{
	(void)pid;
	return intmap_get(&((struct importer *)context)->cgroups, id);
}

static uint32_t flags_of(const struct perf_attr *attr, bool is_spe)
{
	bool is_timer =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	bool is_cycles = attr->type == PERF_TYPE_HARDWARE &&
			 (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;

	return (is_timer ? DB_EVENT_TIME : 0U) | (is_cycles ? DB_EVENT_CYCLES : 0U) |
	       (attr->flags & (ATTR_NO_USER | ATTR_NO_KERNEL) ? DB_EVENT_PARTIAL : 0U) |
	       (is_spe ? DB_EVENT_LABELLED : 0U) |
	       (is_spe || (attr->precise >= 2 && !is_timer) ? DB_EVENT_EXACT : 0U);
}

/* Lists the events that have samples. Attrs with the same name are one event. */
static void list_events(struct importer *im)
{
	struct perf_facts *facts = &im->job->recording->facts;
	bool has_branches = false;

	vec_each(each, &facts->attrs) {
		struct perf_attr *attr = *each;
		scoped(free_pointer) char *name =
			attr == facts->spe ? estrdup(SPE_EVENT) : perf_attr_name(attr);

		for (attr->event = 0;
		     attr->event < im->events.len && !streq(im->events.at[attr->event], name);)
			attr->event++;
		if (!attr->samples) {
			attr->event = 0; /* its losses count for the first event */
			continue;
		}
		if (attr->event == im->events.len) {
			vec_add(&im->events, TAKE(name));
			vec_add(&im->stats, { .frequency = attr->frequency,
					      .period = attr->period,
					      .flags = flags_of(attr, attr == facts->spe) });
		}
		im->binaries.wants_tables |= (attr->sample_type & PERF_SAMPLE_STACK_USER) != 0;
		if (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
			im->flags |= DB_HAS_STACKS;
		has_branches |= perf_has_branches(attr);
	}
	if (!has_branches)
		return;
	im->branch_event = (uint32_t)im->events.len;
	texts_add(&im->events, DB_BRANCHES_TAKEN);
	texts_add(&im->events, DB_BRANCHES_REACHED);
	while (im->stats.len < im->events.len)
		vec_add(&im->stats, { .flags = DB_EVENT_EXACT });
}

static void describe(struct importer *im, int64_t end, struct raw_slice *raw)
{
	const struct perf_recording *recording = im->job->recording;
	const struct perf_facts *facts = &recording->facts;

	raw_slice_describe(raw, &(struct slice_facts){
					.start = im->start,
					.end = end,
					.wall_offset = im->binaries.origin.wall_offset,
					.host = facts->host ? facts->host : "an unnamed machine",
					.boot_id = im->job->identity,
					.command = im->job->label,
					.nodes = facts->nodes,
					.flags = im->flags,
					.cpus = facts->cpus ? facts->cpus : recording->highest_cpu,
					.events = im->stats.at,
				});
	raw_slice_finish(raw);
	vec_each(stats, &raw->batch.tables.event_stats)
		im->job->samples +=
			db_is_aside(&raw->batch.tables, stats->event) ? 0 : stats->samples;
	vec_each(stats, &im->stats)
		stats->lost[DB_LOST_RING] = stats->skipped = stats->throttled = 0;
}

static struct error *end_slice(struct importer *im, int64_t end)
{
	tracker_settle(im->tracker, end);
	struct raw_slice *raw = aggregator_take(&im->aggregator);

	describe(im, end, raw);
	translate_recorded_slice(info_of, im, raw);
	if (im->jit.source)
		im->jit.source->end_slice(im->jit.source, im->start, im->job->notes);
	struct error *err = db_append(im->writer, &raw->batch)
				    ?: db_timeline_append(&im->writer->store, &im->writer->timeline,
							  &raw->batch, 0);

	raw_slice_free(raw);
	im->start = end;
	return err;
}

/* Slices end at round wall times, and early where they would take too much memory. */
static struct error *make_way(struct importer *im, int64_t time)
{
	int64_t offset = im->binaries.origin.wall_offset % im->length + im->length;
	int64_t end = im->start + im->length - (im->start + offset) % im->length;

	if (time >= end) {
		TRY(end_slice(im, end));
		return time - end >= im->length ? end_slice(im, time - (time + offset) % im->length)
						: NULL;
	}
	if (aggregator_is_full(&im->aggregator) ||
	    im->aggregator.open->batch.tables.contexts.len >= CONTEXTS_WITH_PIDS / 2)
		return end_slice(im, time);
	return NULL;
}

/* Call after the tracker has seen the sample. */
static void count_branches(struct importer *im, const struct perf_decoded *decoded)
{
	const struct record *record = &decoded->record;
	const struct thread *thread =
		intmap_get(&tracker_processes(im->tracker)->by_tid, record->tid);

	/* A sample that reads a group comes once for each member. */
	if (!decoded->branches.len || !thread || record->sample.event != decoded->attr->event)
		return;
	const struct context_key who = { .event = im->branch_event,
					 .app = thread->process->app ?: UNKNOWN_PATH,
					 .comm = thread->comm,
					 .cgroup = cgroup_path(im, record->sample.cgroup, 0),
					 .pid = record->pid + 1,
					 .tid = record->tid + 1,
					 .cpu = record->sample.cpu + 1 };

	branches_count(&im->resolver, thread->process, who, decoded, im->aggregator.open);
}

static struct error *on_record(void *context, struct perf_decoded *decoded)
{
	struct importer *im = context;
	const struct record *record = &decoded->record;
	struct db_event_stats *stats = &im->stats.at[decoded->attr->event];

	if (++im->records % 4096 == 0)
		im->job->progress(im->records, im->job->recording->records);
	if (record->kind == RECORD_SAMPLE) {
		if (record->sample.mode == MODE_KERNEL && !im->binaries.kernel.end)
			kernel_assume(&im->binaries, &im->kernel);
		TRY(make_way(im, record->time));
		tracker_feed(im->tracker, record);
		count_branches(im, decoded);
	} else if (record->kind == RECORD_LOST) {
		*(decoded->is_lost_summary ? &stats->skipped : &stats->lost[DB_LOST_RING]) +=
			record->lost;
	} else if (record->kind == RECORD_CGROUP) {
		free(intmap_put(&im->cgroups, record->cgroup, estrdup(record->text)));
	} else if (record->kind == RECORD_THROTTLE) {
		stats->throttled++;
	} else if (record->kind == RECORD_BPF || decoded->is_kernels) {
		if (record->kind != RECORD_DATA_MAP)
			kernel_take(&im->binaries, &im->kernel, record);
	} else {
		tracker_feed(im->tracker, record);
	}
	return NULL;
}

/* A jitdump's times are from that clock. */
static bool has_monotonic_clock(const struct perf_facts *facts)
{
	return facts->attrs.len && facts->attrs.at[0]->clock == CLOCK_MONOTONIC;
}

static void note_nameless(const struct texts *nameless, struct texts *notes)
{
	scoped(buf_release) struct buf list = { 0 };

	for (size_t i = 0; i < MIN(nameless->len, MAX_NAMED); i++)
		buf_printf(&list, "%s%s", i ? ", " : "", nameless->at[i]);
	if (nameless->len > MAX_NAMED)
		buf_printf(&list, " and %zu more", nameless->len - MAX_NAMED);
	if (list.len)
		texts_add(
			notes,
			"no names for %s: no file here is known to be the one that ran; import again with --sysroot, --vmlinux, --kallsyms or --buildid-dir",
			buf_text(&list));
}

struct error *import_recording(struct import_job *job, struct db_writer *writer)
{
	struct perf_recording *recording = job->recording;
	scoped(importer_release) struct importer im = {
		.job = job,
		.writer = writer,
		.binaries = { job->options, &recording->facts, &writer->store.quota, job->notes,
			      .origin = origin_of(recording) },
		.start = recording->first_sample,
		.length = SECOND * (1 + (recording->last_sample - recording->first_sample) /
						SECOND / MAX_SLICES),
	};
	const struct tracker_config config = {
		.separate_threads = true,
		.separate_cpus = true,
		.recorded_kernel = &im.kernel,
		.keeps_timeline = true,
		.context = &im,
		.identify = identify,
		.table_of = table_of,
		.cgroup_path = cgroup_path,
	};

	im.flags = DB_IMPORTED | DB_HAS_THREADS | (recording->lacks_cpus ? 0U : DB_HAS_CPUS) |
		   (im.binaries.origin.is_guessed ? DB_GUESSED_TIMES : 0U);
	list_events(&im);
	binaries_open(&im.binaries);
	recorded_jit_open(&im.binaries, !has_monotonic_clock(&recording->facts), &im.jit);
	aggregator_init(&im.aggregator, (const char *const *)im.events.at, im.events.len);
	im.tracker = tracker_new(&config, &im.aggregator);
	resolver_init(&im.resolver, &config);
	TRY(perf_recording_replay(recording, on_record, &im));
	im.flags |= DB_IMPORT_ENDS;
	note_nameless(&im.binaries.nameless, job->notes);
	return end_slice(&im, recording->last_sample + 1);
}
