#include "daemon/count/aggregator.h"

#include "daemon/threads/budget.h"
#include "libdb/format/labels.h"

#define MAX_ROWS 250000
#define MAX_TIMELINE_SAMPLES 32768
#define MOST_FRAMES_WARMED 16384 /* more would not stay in the cache */
#define OTHER "[other]"

struct context_key context_key_copy(const struct context_key *key)
{
	struct context_key copy = *key;

	copy.app = key->app ? estrdup(key->app) : NULL;
	copy.comm = key->comm ? estrdup(key->comm) : NULL;
	copy.cgroup = key->cgroup ? estrdup(key->cgroup) : NULL;
	return copy;
}

void context_key_release(struct context_key *key)
{
	free((char *)key->app);
	free((char *)key->comm);
	free((char *)key->cgroup);
}

static void open_slice(struct aggregator *aggregator)
{
	static atomic_uint_fast64_t serials;

	aggregator->open = raw_slice_new(aggregator->events, aggregator->event_count);
	aggregator->open->serial = ++serials;
	vec_add(&aggregator->open->first_callees, 0);
}

void aggregator_init(struct aggregator *aggregator, const char *const *events, size_t count)
{
	*aggregator = (struct aggregator){ .events = events, .event_count = count };
	open_slice(aggregator);
}

struct context_handle aggregator_context(struct raw_slice *slice, const struct context_key *key)
{
	struct db_tables *tables = &slice->batch.tables;
	struct db_context context = { .event = tables->event_stats.at[key->event].event };
	struct context_handle handle = { 0 };

	context.labels = strpool_add(&tables->strings, key->wait);
	if (tables->contexts.len >= (size_t)2 * CONTEXTS_WITH_PIDS) {
		context.app = context.comm = strpool_add(&tables->strings, OTHER);
		handle.shed = DB_SHED_CONTEXTS;
	} else {
		context.app = strpool_add(&tables->strings, key->app);
		context.comm = strpool_add(&tables->strings, key->comm);
		context.cgroup = strpool_add(&tables->strings, key->cgroup);
		context.cpu = key->cpu;
		if (key->labels) {
			scoped(buf_release) struct buf labels = { 0 };

			db_labels_name(key->labels, &labels);
			context.labels = strpool_add(&tables->strings, buf_text(&labels));
		}
		if (tables->contexts.len >= CONTEXTS_WITH_PIDS && !key->awaits_app) {
			handle.shed = DB_SHED_PIDS;
		} else {
			context.pid = key->pid;
			context.tid = key->tid;
		}
	}
	handle.index = set_intern(&tables->contexts, &context);
	return handle;
}

void aggregator_mark(const struct raw_slice *slice, struct context_mark *mark)
{
	if (mark->serial != slice->serial)
		*mark = (struct context_mark){ slice->serial,
					       (uint32_t)slice->batch.tables.contexts.len };
}

/* The index no longer finds a changed context, so it may be added again. Sealing merges the two. */
bool aggregator_name_app(struct raw_slice *slice, struct context_mark mark, uint32_t pid,
			 const char *app)
{
	struct db_tables *tables = &slice->batch.tables;
	bool found = false;

	for (size_t i = mark.first; mark.serial == slice->serial && i < tables->contexts.len; i++) {
		if (tables->contexts.at[i].pid == pid + 1 &&
		    streq(db_text(tables, tables->contexts.at[i].app), UNKNOWN_PATH)) {
			tables->contexts.at[i].app = strpool_add(&tables->strings, app);
			found = true;
		}
	}
	return found;
}

uint32_t aggregator_file(struct raw_slice *slice, struct mapped_file *file)
{
	/* The naming thread owns the lookup of a language's function. */
	const struct file_lookup *lookup = file->kind == DB_IMAGE_LANGUAGE ? NULL : file->lookup;
	struct slice_slot *slot = lookup && lookup->shared_slot ? lookup->shared_slot : &file->slot;

	if (slot->serial != slice->serial) {
		*slot = (struct slice_slot){ slice->serial, (uint32_t)slice->files.len };
		vec_add(&slice->files, mapped_file_ref(file));
	}
	return slot->index;
}

uint32_t aggregator_frame(struct raw_slice *slice, uint32_t caller, struct mapped_file *file,
			  uint64_t offset)
{
	struct raw_frame frame = { offset, aggregator_file(slice, file), caller };
	__auto_type frames = &slice->frames;
	uint32_t next = (uint32_t)frames->len + 1;
	uint32_t number = slice->first_callees.at[caller];

	if (!number) {
		number = slice->first_callees.at[caller] = next;
	} else if (memcmp(&frames->at[number - 1], &frame, sizeof(frame)) != 0) {
		struct further_callee callee = { frame, next };
		uint32_t position =
			set_find_or_add(&slice->further_callees, &callee, sizeof(frame));

		number = slice->further_callees.at[position].number;
	}
	if (number == next) {
		vec_add(frames, frame);
		vec_add(&slice->first_callees, 0);
	}
	return number;
}

void aggregator_count(struct raw_slice *slice, struct context_handle context, uint32_t event,
		      const struct raw_row *more, int64_t time)
{
	struct db_tables *tables = &slice->batch.tables;
	struct raw_row key = { .at = more->at, .context = context.index };
	uint32_t hash = (uint32_t)hash_word(key.at.offset ^ (uint64_t)key.at.file << 40,
					    (uint64_t)key.context << 32 | key.at.caller);
	struct hash_slot *recent = &slice->recent[hash % RECENT_ROWS];
	struct raw_row *row = NULL;

	if (recent->hash == hash && recent->entry - 1 < slice->rows.len)
		row = &slice->rows.at[recent->entry - 1];
	if (time) {
		vec_add(&slice->times, time);
		key.time = (uint32_t)slice->times.len;
		row = vec_add(&slice->rows, key);
	} else if (!row || memcmp(row, &key, offsetof(struct raw_row, samples)) != 0) {
		row = vec_add(&slice->rows, key);
		*recent = (struct hash_slot){ hash, (uint32_t)slice->rows.len };
	}
	row->samples += more->samples;
	row->weight += more->weight;
	tables->event_stats.at[event].samples += more->samples;
	tables->event_stats.at[event].weight += more->weight;
	if (context.shed)
		tables->slices.at->counters[context.shed] += more->samples;
}

void aggregator_warm(const struct aggregator *aggregator)
{
	const struct raw_slice *slice = aggregator->open;
	const __auto_type further = &slice->further_callees;

	if (slice->frames.len > MOST_FRAMES_WARMED)
		return;
	warm(slice->frames.at, slice->frames.len * sizeof(*slice->frames.at));
	warm(slice->first_callees.at, slice->first_callees.len * sizeof(*slice->first_callees.at));
	warm(further->at, further->len * sizeof(*further->at));
	warm(further->index.slots, further->index.mask * sizeof(*further->index.slots));
	warm(slice->recent, sizeof(slice->recent));
}

bool aggregator_is_full(const struct aggregator *aggregator)
{
	const struct raw_slice *slice = aggregator->open;

	budget_set(BUDGET_OPEN_SLICE, raw_slice_memory(slice));
	return slice->rows.len + slice->frames.len >= MAX_ROWS ||
	       raw_slice_memory(slice) >= budget_limit(BUDGET_OPEN_SLICE) ||
	       slice->batch.samples.len >= MAX_TIMELINE_SAMPLES;
}

struct raw_slice *aggregator_take(struct aggregator *aggregator)
{
	struct raw_slice *slice = aggregator->open;

	open_slice(aggregator);
	vec_reserve(&aggregator->open->rows, slice->rows.len * 5 / 4);
	vec_reserve(&aggregator->open->frames, slice->frames.len * 5 / 4);
	return slice;
}

void aggregator_release(struct aggregator *aggregator)
{
	raw_slice_free(TAKE(aggregator->open));
}
