#include "pp/fleet/push/queue.h"

#include "libbase/os/file.h"
#include "libdb/read/path.h"
#include "pp/fleet/push/relay.h"
#include "pp/query/run.h"

#define LIST_OF_SLICES ((struct needs){ .keys = BY_SLICE, .totals_only = true })
#define BATCH_SAMPLES 1000000
/* If ClickHouse crashes, it may lose what it received in the last few minutes. */
#define CHECK_MARGIN (10 * MINUTE)

/* A query of the local database, and its result. */
struct look {
	struct query query;
	struct profile profile;
};

static void look_release(struct look *look)
{
	profile_release(&look->profile);
}

static struct error *look_at(struct queue *queue, struct db_range range, struct needs needs,
			     struct look *out)
{
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };

	out->query = queue->query;
	out->query.needs = needs;
	out->query.is_lenient = true;
	if (!queue->outlet)
		out->query.selection.frames = FRAMES_STORED;
	if (!queue->position.last) /* the first push */
		range.since = MAX(range.since, queue->query.selection.range.since);
	if (queue->position.first_day)
		range.since = MAX(range.since, queue->position.first_day * DAY);
	out->query.selection.range = range;
	TRY(query_run(&out->query, &symbolizer, &out->profile));
	vec_each(note, &notes)
		texts_add_once(&queue->notes, "%s", *note);
	/* Slices that are skipped now would never be sent. */
	if (out->profile.coverage.partial)
		return error_remedy(error_failed("part of %s cannot be read, so pushing waits",
						 queue->query.selection.database),
				    "see 'everprof check'; pushing resumes after --repair");
	return NULL;
}

static bool has_relay(const struct queue *queue)
{
	return queue->sender.client->address.is_relay;
}

/* Asks the fleet for its position, and keeps only the gaps for which the local database has slices.
 * Most gaps are times when nothing was sampled. */
static struct error *ask(struct queue *queue, int64_t since)
{
	struct fleet_position *position = &queue->position;
	size_t kept = 0;

	position_release(position);
	if (queue->outlet)
		return queue->outlet->locate(queue->outlet, queue->sender.database, position);
	TRY((has_relay(queue) ? relay_ask : position_ask)(&queue->sender, since, position));
	vec_each(gap, &position->gaps) {
		scoped(look_release) struct look held = { 0 };
		struct db_range range = DB_EVERYTHING;

		range.after_slice = gap->first - 1;
		range.through_slice = gap->last;
		TRY(look_at(queue, range, LIST_OF_SLICES, &held));
		if (held.profile.tables.slices.len)
			position->gaps.at[kept++] = *gap;
	}
	position->gaps.len = kept;
	return NULL;
}

/* Finds out what the fleet holds. While all goes well, only recent pushes are checked. */
static struct error *update_position(struct queue *queue)
{
	scoped(db_manifest_release) struct db_manifest manifest = { 0 };
	scoped(fd_close) int dir = -1;
	uint64_t last = queue->position.last;

	TRY(db_open_directory(queue->query.selection.directory, &dir));
	TRY(db_manifest_read(dir, &manifest));
	bool is_routine =
		queue->is_located && memcmp(manifest.id, queue->sender.database, DB_ID_SIZE) == 0;

	memcpy(queue->sender.database, manifest.id, DB_ID_SIZE);
	if (is_routine)
		TRY(ask(queue, queue->checked_until - CHECK_MARGIN));
	if (!is_routine || queue->position.last < last || queue->position.gaps.len)
		TRY(ask(queue, CHECK_THOROUGHLY));
	queue->checked_until = queue->position.end;
	return NULL;
}

/* Sets `after` to the sequence number after which slices must be sent. A database that was restored
 * from a backup reuses sequence numbers, but with later times. */
static struct error *find_start(struct queue *queue, uint64_t *after)
{
	scoped(look_release) struct look later = { 0 };
	struct db_range range = DB_EVERYTHING;

	*after = range.through_slice = queue->position.last;
	range.since = queue->position.end;
	if (queue->position.last)
		TRY(look_at(queue, range, LIST_OF_SLICES, &later));
	vec_each(slice, &later.profile.tables.slices) {
		if (slice->end > queue->position.end)
			*after = MIN(*after, slice->first - 1);
	}
	return NULL;
}

/* Sends the slices after `*after` up to `through`, and advances `*after`. If they were rolled up
 * since they were listed, they may extend past `through`. */
static struct error *send_slices(struct queue *queue, uint64_t *after, uint64_t through,
				 uint64_t ceiling)
{
	scoped(look_release) struct look batch = { 0 };
	struct db_range range = DB_EVERYTHING;

	range.after_slice = *after;
	*after = range.through_slice = through;
	TRY(look_at(queue, range, queue->outlet ? queue->outlet->needs : BATCH_NEEDS, &batch));
	if (queue->outlet)
		TRY(queue->outlet->send(queue->outlet, &batch.profile));
	else
		TRY((has_relay(queue) ? relay_send : batch_send)(&queue->sender, &batch.profile,
								 ceiling));
	vec_each(slice, &batch.profile.tables.slices) {
		*after = MAX(*after, slice->last);
		queue->position.last = MAX(queue->position.last, slice->last);
		queue->position.end = MAX(queue->position.end, slice->end);
	}
	queue->slices += batch.profile.tables.slices.len;
	queue->samples += profile_samples(&batch.profile);
	return NULL;
}

/* Returns the index after the last slice of the batch that begins at `first`. */
static uint32_t batch_end(const struct db_tables *tables, uint32_t first)
{
	uint16_t day = fleet_day(tables->slices.at[first].end);
	size_t stats = db_first_stats(tables, first);
	uint64_t samples = 0;
	uint32_t end = first;

	for (; end < tables->slices.len && end - first < BATCH_SLICES && samples < BATCH_SAMPLES &&
	       fleet_day(tables->slices.at[end].end) == day;
	     end++) {
		for (;
		     stats < tables->event_stats.len && tables->event_stats.at[stats].slice == end;
		     stats++)
			samples += tables->event_stats.at[stats].samples;
	}
	return end;
}

static struct error *send_range(struct queue *queue, uint64_t after, uint64_t through,
				uint64_t ceiling)
{
	scoped(look_release) struct look due = { 0 };
	const struct db_tables *tables = &due.profile.tables;
	struct db_range range = DB_EVERYTHING;

	range.after_slice = after;
	range.through_slice = through;
	TRY(look_at(queue, range, LIST_OF_SLICES, &due));
	for (uint32_t next = 0; next < tables->slices.len;) {
		next = batch_end(tables, next);
		if (tables->slices.at[next - 1].last > range.after_slice)
			TRY(send_slices(queue, &range.after_slice, tables->slices.at[next - 1].last,
					ceiling));
	}
	return NULL;
}

static struct error *drain(struct queue *queue)
{
	uint64_t after;

	TRY(update_position(queue));
	vec_each(gap, &queue->position.gaps)
		TRY(send_range(queue, gap->first - 1, gap->last, queue->position.ceiling));
	TRY(find_start(queue, &after));
	return send_range(queue, after, DB_EVERYTHING.through_slice, UINT64_MAX);
}

struct error *queue_drain(struct queue *queue)
{
	struct error *err = drain(queue);

	queue->is_located = !err;
	return err;
}

void queue_release(struct queue *queue)
{
	query_release(&queue->query);
	sender_release(&queue->sender);
	position_release(&queue->position);
	texts_release(&queue->notes);
}
