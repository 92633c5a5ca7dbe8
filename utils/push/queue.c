#include "utils/push/queue.h"

#include "libbase/file.h"
#include "libdb/directory.h"
#include "pp/fleet/rowbinary.h"

#define BATCH_SAMPLES 1000000
#define BATCH_SLICES 10000 /* far below the rows at which ClickHouse splits an insert */

static struct error *ask_position(struct queue *queue)
{
	struct client *client = queue->sender.client;
	struct cursor c;

	TRY(client_select(
		client, NULL, &c,
		"SELECT max(last_slice), max(until_ns) FROM slices WHERE origin = %" PRIu64,
		sender_origin(&queue->sender)));
	queue->last = cursor_left(&c) ? row_u64(&c) : 0;
	queue->end = cursor_left(&c) ? (int64_t)row_u64(&c) : 0;
	return client_check(client, &c);
}

static struct error *locate(struct queue *queue)
{
	scoped(db_manifest_release) struct db_manifest manifest = { 0 };
	scoped(fd_close) int dir = -1;
	uint64_t identity = queue->facts.identity;
	uint64_t last = queue->last;

	TRY(db_open_directory(queue->query.selection.directory, &dir));
	TRY(db_manifest_read(dir, &manifest));
	TRY(queue->is_located ? schema_read(queue->sender.client, &queue->facts)
			      : schema_ensure(queue->sender.client, queue->cluster, &queue->facts));
	bool is_same = queue->is_located && identity == queue->facts.identity &&
		       memcmp(manifest.id, queue->sender.database, DB_ID_SIZE) == 0;

	memcpy(queue->sender.database, manifest.id, DB_ID_SIZE);
	/* Each time, because ClickHouse does not sync an insert, and so may have lost the last. */
	TRY(ask_position(queue));
	if (!is_same || queue->last < last)
		sender_forget(&queue->sender);
	return NULL;
}

/* A question of the local database, and its answer. */
struct look {
	struct query query;
	struct profile profile;
};

static void look_release(struct look *look)
{
	profile_release(&look->profile);
}

static struct error *look_at(struct queue *queue, struct db_range range, unsigned needs,
			     struct look *out)
{
	out->query = queue->query;
	out->query.needs = needs;
	out->query.is_lenient = true;
	if (!queue->last) /* the first push */
		range.since = MAX(range.since, queue->query.selection.range.since);
	if (queue->facts.first_day)
		range.since = MAX(range.since, queue->facts.first_day * DAY);
	out->query.selection.range = range;
	TRY(profile_load(&out->query, &out->profile));
	vec_each(note, &out->profile.notes)
		texts_add_once(&queue->notes, "%s", *note);
	/* What is passed over now would never be sent. */
	if (out->profile.coverage.partial)
		return error_remedy(error_failed("part of %s cannot be read, so pushing waits",
						 queue->query.selection.database),
				    "see 'everprof check'; after --repair it goes on");
	return NULL;
}

/* Gives the number after which slices are due. A database that was restored from a backup gives out
 * its numbers again, but at later times. */
static struct error *find_start(struct queue *queue, uint64_t *after)
{
	scoped(look_release) struct look later = { 0 };
	struct db_range range = DB_EVERYTHING;

	*after = range.through_slice = queue->last;
	range.since = queue->end;
	if (queue->last)
		TRY(look_at(queue, range, NEED_SLICES | NEED_NO_CELLS, &later));
	vec_each(slice, &later.profile.tables.slices) {
		if (slice->end > queue->end)
			*after = MIN(*after, slice->first - 1);
	}
	return NULL;
}

/* The slices may have been rolled up since they were listed, and then reach further. */
static struct error *send_slices(struct queue *queue, uint64_t *after, uint64_t through)
{
	scoped(look_release) struct look batch = { 0 };
	struct db_range range = DB_EVERYTHING;

	range.after_slice = *after;
	*after = range.through_slice = through;
	TRY(look_at(queue, range, BATCH_NEEDS, &batch));
	worker_stop(&batch.profile.worker);
	TRY(batch_send(&queue->sender, &batch.profile));
	vec_each(slice, &batch.profile.tables.slices) {
		*after = MAX(*after, slice->last);
		queue->last = MAX(queue->last, slice->last);
		queue->end = MAX(queue->end, slice->end);
	}
	queue->slices += batch.profile.tables.slices.len;
	queue->samples += profile_samples(&batch.profile);
	return NULL;
}

/* Gives the position after the last slice of the batch that begins at `first`. */
static uint32_t batch_end(const struct db_tables *tables, uint32_t first)
{
	uint16_t day = fleet_day(tables->slices.at[first].end);
	size_t tally = db_first_tally(tables, first);
	uint64_t samples = 0;
	uint32_t end = first;

	for (; end < tables->slices.len && end - first < BATCH_SLICES && samples < BATCH_SAMPLES &&
	       fleet_day(tables->slices.at[end].end) == day;
	     end++) {
		for (; tally < tables->tallies.len && tables->tallies.at[tally].slice == end;
		     tally++)
			samples += tables->tallies.at[tally].samples;
	}
	return end;
}

static struct error *drain(struct queue *queue)
{
	scoped(look_release) struct look due = { 0 };
	const struct db_tables *tables = &due.profile.tables;
	struct db_range range = DB_EVERYTHING;

	TRY(locate(queue));
	TRY(find_start(queue, &range.after_slice));
	TRY(look_at(queue, range, NEED_SLICES | NEED_NO_CELLS, &due));
	for (uint32_t next = 0; next < tables->slices.len;) {
		next = batch_end(tables, next);
		if (tables->slices.at[next - 1].last > range.after_slice)
			TRY(send_slices(queue, &range.after_slice,
					tables->slices.at[next - 1].last));
	}
	return NULL;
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
	sender_forget(&queue->sender);
	texts_release(&queue->notes);
}
