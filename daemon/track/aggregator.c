#include "daemon/track/aggregator.h"

#define MOST_ROWS 250000
#define OTHER "[other]"

void raw_slice_free(struct raw_slice *slice)
{
	if (!slice)
		return;
	vec_each(file, &slice->files)
		mapped_file_unref(*file);
	vec_release(&slice->files);
	vec_release(&slice->times);
	db_batch_release(&slice->batch);
	free(slice);
}

static void open_slice(struct aggregator *aggregator)
{
	aggregator->serial++;
	aggregator->open = ecalloc(1, sizeof(*aggregator->open));
	struct db_tables *tables = &aggregator->open->batch.tables;

	vec_add(&tables->slices, { 0 });
	for (size_t i = 0; i < aggregator->event_count; i++)
		vec_add(&tables->tallies,
			{ .event = strpool_add(&tables->strings, aggregator->events[i]) });
}

void aggregator_init(struct aggregator *aggregator, const char *const *events, size_t count)
{
	*aggregator = (struct aggregator){ .events = events, .event_count = count };
	open_slice(aggregator);
}

struct context_handle aggregator_context(struct aggregator *aggregator,
					 const struct context_key *key)
{
	struct db_tables *tables = &aggregator->open->batch.tables;
	struct db_context context = { .event = tables->tallies.at[key->event].event };
	struct context_handle handle = { 0 };

	if (tables->contexts.len >= (size_t)2 * CONTEXTS_WITH_PIDS) {
		context.app = context.comm = strpool_add(&tables->strings, OTHER);
		handle.shed = DB_SHED_CONTEXTS;
	} else {
		context.app = strpool_add(&tables->strings, key->app);
		context.comm = strpool_add(&tables->strings, key->comm);
		context.cgroup = strpool_add(&tables->strings, key->cgroup);
		context.cpu = key->cpu;
		if (tables->contexts.len >= CONTEXTS_WITH_PIDS) {
			handle.shed = DB_SHED_PIDS;
		} else {
			context.pid = key->pid;
			context.tid = key->tid;
		}
	}
	handle.index = set_intern(&tables->contexts, &context);
	return handle;
}

static uint32_t file_index(struct aggregator *aggregator, struct mapped_file *file)
{
	if (file->slice_serial != aggregator->serial) {
		file->slice_serial = aggregator->serial;
		file->slice_index = (uint32_t)aggregator->open->files.len;
		vec_add(&aggregator->open->files, mapped_file_ref(file));
	}
	return file->slice_index;
}

uint32_t aggregator_frame(struct aggregator *aggregator, uint32_t caller, struct mapped_file *file,
			  uint64_t offset)
{
	struct db_frame frame = { offset, file_index(aggregator, file), caller };

	return set_intern(&aggregator->open->batch.tables.frames, &frame) + 1;
}

void aggregator_count(struct aggregator *aggregator, struct context_handle context, uint32_t caller,
		      struct mapped_file *file, uint64_t offset, const struct sample *sample,
		      int64_t time)
{
	struct db_batch *batch = &aggregator->open->batch;
	struct db_tables *tables = &batch->tables;
	struct db_row key = { .address = offset,
			      .image = file_index(aggregator, file),
			      .context = context.index,
			      .caller = caller };
	uint32_t hash = (uint32_t)hash_word(offset ^ (uint64_t)key.image << 40,
					    (uint64_t)key.context << 32 | caller);
	struct hash_slot *recent = &aggregator->recent[hash % RECENT_ROWS];
	struct db_row *row = NULL;

	if (recent->hash == hash && recent->entry - 1 < batch->rows.len)
		row = &batch->rows.at[recent->entry - 1];
	if (time) {
		vec_add(&aggregator->open->times, time);
		key.slice = (uint32_t)aggregator->open->times.len;
		row = vec_add(&batch->rows, key);
	} else if (!row || row->slice || row->address != offset || row->image != key.image ||
		   row->context != key.context || row->caller != caller) {
		row = vec_add(&batch->rows, key);
		*recent = (struct hash_slot){ hash, (uint32_t)batch->rows.len };
	}
	row->samples++;
	row->weight += sample->weight;
	tables->tallies.at[sample->event].samples++;
	tables->tallies.at[sample->event].weight += sample->weight;
	if (context.shed)
		tables->slices.at->counters[context.shed]++;
}

bool aggregator_is_full(const struct aggregator *aggregator)
{
	return aggregator->open->batch.rows.len + aggregator->open->batch.tables.frames.len >=
	       MOST_ROWS;
}

struct raw_slice *aggregator_take(struct aggregator *aggregator)
{
	struct raw_slice *slice = aggregator->open;

	open_slice(aggregator);
	vec_reserve(&aggregator->open->batch.rows, slice->batch.rows.len * 5 / 4);
	return slice;
}

void aggregator_release(struct aggregator *aggregator)
{
	raw_slice_free(TAKE(aggregator->open));
}
