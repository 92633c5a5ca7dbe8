#include "daemon/count/slice.h"

#include "libbase/clock.h"

/* For a row, a frame or a context: itself, its share of an index, and its translation. */
#define BYTES_PER_ENTRY 80

struct raw_slice *raw_slice_new(const char *const *events, size_t count)
{
	struct raw_slice *slice = ecalloc(1, sizeof(*slice));
	struct db_tables *tables = &slice->batch.tables;

	vec_add(&tables->slices, { 0 });
	for (size_t i = 0; i < count; i++)
		vec_add(&tables->event_stats,
			{ .event = strpool_add(&tables->strings, events[i]) });
	return slice;
}

void raw_slice_describe(struct raw_slice *slice, const struct slice_facts *facts)
{
	struct db_tables *tables = &slice->batch.tables;
	struct db_slice *stored = tables->slices.at;
	struct db_setup setup = { .flags = facts->flags, .cpus = facts->cpus };

	setup.host = strpool_add(&tables->strings, facts->host);
	setup.boot_id = strpool_add(&tables->strings, facts->boot_id);
	setup.cgroup = strpool_add(&tables->strings, facts->cgroup);
	setup.nodes = strpool_add(&tables->strings, facts->nodes);
	setup.command = strpool_add(&tables->strings, facts->command);
	stored->setup = set_intern(&tables->setups, &setup);
	stored->mark = strpool_add(&tables->strings, facts->mark);
	stored->monotonic = facts->start;
	stored->covered = facts->end - facts->start;
	stored->start = facts->start + facts->wall_offset;
	stored->end = facts->end + facts->wall_offset;
	for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
		stored->counters[i] += facts->counters[i];
	for (size_t i = 0; i < tables->event_stats.len; i++) {
		struct db_event_stats *stats = &tables->event_stats.at[i];
		struct db_event_stats counted = *stats;

		*stats = facts->events[i];
		stats->event = counted.event;
		stats->samples = counted.samples;
		stats->weight = counted.weight;
	}
	slice->timeline_size = facts->timeline_size;
}

static uint64_t cpu_time(const struct db_event_stats *stats, const struct db_slice *slice)
{
	if ((stats->flags & DB_EVENT_TIME) || !stats->weight)
		return stats->weight;
	/* Only a cycles event that covers all code implies CPU time. The kernel keeps up the
	 * sampling frequency however little of the time the sampled code runs. */
	if (!(stats->flags & DB_EVENT_CYCLES) || (stats->flags & DB_EVENT_PARTIAL))
		return 0;
	if (slice->counters[DB_WATCHED_KNOWN])
		return slice->counters[DB_WATCHED_BUSY];
	return stats->frequency ? stats->samples * SECOND / stats->frequency : 0;
}

/* Where events took turns on the hardware counters, each sample also stands for the time in which
 * its event had no counter. */
static void scale_for_multiplexing(struct raw_slice *slice, struct db_event_stats *stats)
{
	/* Events are started and read one after the other, so a small difference means nothing. */
	if (stats->enabled_ns <= stats->running_ns + stats->enabled_ns / 200 + MILLISECOND)
		stats->enabled_ns = stats->running_ns;
	if (stats->enabled_ns == stats->running_ns || !stats->running_ns)
		return;
	double factor = (double)stats->enabled_ns / (double)stats->running_ns;

	stats->weight = 0;
	vec_each(row, &slice->rows) {
		if (slice->batch.tables.contexts.at[row->context].event == stats->event)
			stats->weight += row->weight = (uint64_t)((double)row->weight * factor);
	}
}

void raw_slice_finish(struct raw_slice *slice)
{
	vec_each(stats, &slice->batch.tables.event_stats) {
		scale_for_multiplexing(slice, stats);
		stats->cpu_ns = cpu_time(stats, slice->batch.tables.slices.at);
	}
}

void raw_slice_add_losses(struct raw_slice *slice, size_t event, const uint64_t lost[DB_LOSS_COUNT])
{
	const struct db_tables *tables = &slice->batch.tables;
	struct db_event_stats *stats =
		&tables->event_stats.at[MIN(event, tables->event_stats.len - 1)];

	while (db_is_usage(db_text(tables, stats->event)))
		stats--;
	for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
		stats->lost[cause] += lost[cause];
}

size_t raw_slice_memory(const struct raw_slice *slice)
{
	size_t entries = slice->rows.len + slice->frames.len + slice->batch.tables.contexts.len +
			 2 * slice->batch.samples.len;

	return sizeof(*slice) + entries * BYTES_PER_ENTRY + slice->batch.samples.bytes.len;
}

void raw_slice_free(struct raw_slice *slice)
{
	if (!slice)
		return;
	vec_each(file, &slice->files)
		mapped_file_unref(*file);
	vec_release(&slice->rows);
	vec_release(&slice->frames);
	vec_release(&slice->files);
	vec_release(&slice->times);
	vec_release(&slice->first_callees);
	set_release(&slice->further_callees);
	db_batch_release(&slice->batch);
	free(slice);
}
