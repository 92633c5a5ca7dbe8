#include "utils/oprofile/sessions.h"

#include "daemon/config/options.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/write/writer.h"
#include "pp/time/stretches.h"
#include "utils/common/daemon_client.h"

#define MARK "session:"

bool sessions_exist(const char *database)
{
	scoped(free_pointer) char *manifest = eformat("%s/" DB_MANIFEST, database);

	return access(manifest, F_OK) == 0 || errno == EACCES;
}

char *sessions_database(const char *directory)
{
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(AT_FDCWD, directory, &names);
	return !names.len || sessions_exist(directory) ? estrdup(directory)
						       : eformat("%s/sessions.db", directory);
}

struct error *sessions_check_own(const char *database)
{
	scoped(free_pointer) char *real = realpath(database, NULL);
	scoped(free_pointer) char *systems = realpath(DAEMON_DATABASE, NULL);

	if (streq(database, DAEMON_DATABASE) || (real && systems && streq(real, systems)))
		return error_remedy(
			error_failed(
				"%s is the system daemon's history, which this command does not change",
				database),
			"give --session-dir another directory; opreport can read that one");
	return NULL;
}

struct error *sessions_list(const char *database, struct named_ranges *out)
{
	scoped(stretches_release) struct stretches held = { 0 };
	struct db_range marked = DB_EVERYTHING;
	uint64_t after = 0;

	marked.only_marked = true;
	TRY(stretches_load(database, marked, &held));
	vec_each(mark, &held.marks) {
		const char *name = text_after(strpool_get(&held.strings, mark->name), MARK);

		if (!name)
			continue;
		vec_each(earlier, out) {
			if (streq(earlier->name, name))
				*earlier->name = 0;
		}
		vec_add(out, { estrdup(name), after, mark->slice });
		after = mark->slice;
	}
	vec_add(out, { estrdup(OP_CURRENT), after, 0 });
	return NULL;
}

const struct named_range *sessions_find(const struct named_ranges *ranges, const char *name)
{
	vec_each(range, ranges) {
		if (streq(range->name, name))
			return range;
	}
	return NULL;
}

void sessions_release(struct named_ranges *ranges)
{
	vec_each(range, ranges)
		free(range->name);
	vec_release(ranges);
}

bool sessions_have_samples(const char *database, const struct named_range *range)
{
	scoped(stretches_release) struct stretches held = { 0 };
	struct db_range slices = DB_EVERYTHING;

	slices.after_slice = range->after;
	slices.through_slice = range->through;
	error_free(stretches_load(database, slices, &held));
	vec_each(stretch, &held.stretches) {
		if (stretch->samples)
			return true;
	}
	return false;
}

/* Adds an empty slice to `out`. It starts where the database's last slice ends and has the same
 * setup, so that it does not change any report. */
static struct error *copy_last_slice(const char *database, struct db_tables *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(db_segment_release) struct db_segment segment = { 0 };

	TRY(db_snapshot_open(database, DB_EVERYTHING, &snapshot));
	if (!db_snapshot_segment_count(snapshot))
		return NULL;
	TRY(db_snapshot_open_segment(snapshot, db_snapshot_segment_count(snapshot) - 1, &segment));
	if (!segment.tables.slices.len)
		return NULL;
	const struct db_slice *last = &segment.tables.slices.at[segment.tables.slices.len - 1];

	vec_add(&out->slices, { .start = last->end,
				.end = last->end,
				.monotonic = last->monotonic + last->covered,
				.setup = db_copy_setup(out, &segment.tables,
						       segment.tables.setups.at[last->setup]) });
	return NULL;
}

static struct error *mark_without_daemon(const char *database, const char *mark)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(db_batch_release) struct db_batch batch = { 0 };

	TRY(db_writer_open(database, false, &writer));
	db_writer_limit(&writer, (struct db_limits){ 0 }, (struct db_limits){ 0 });
	TRY(copy_last_slice(database, &batch.tables));
	if (!batch.tables.slices.len)
		return NULL;
	writer.run = batch.tables.setups.at->run;
	batch.tables.slices.at->mark = strpool_add(&batch.tables.strings, mark);
	TRY(db_append(&writer, &batch));
	return db_seal(&writer, false);
}

struct error *sessions_end(const char *database, const char *name)
{
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;
	scoped(free_pointer) char *mark = eformat(MARK "%s", name);

	TRY(daemon_client_open(database, &client));
	return client.socket >= 0 ? control_call(client.socket, "mark", mark, NULL)
				  : error_wrap(mark_without_daemon(database, mark), "%s", database);
}

/* Returns true if the epoch lies wholly within a range that belongs to no session. The epoch with
 * that range's end mark is kept in two cases. While another epoch straddles the range's start, the
 * mark keeps that epoch's samples out of the next session. And the very last mark records that a
 * reset came after the last save. */
static bool is_unwanted(const struct named_ranges *ranges, const struct db_manifest *manifest,
			const struct db_epoch *epoch)
{
	vec_each(range, ranges) {
		if (*range->name || epoch->first_slice <= range->after ||
		    epoch->last_slice > range->through)
			continue;
		bool has_mark = epoch->last_slice == range->through;

		vec_each(other, &manifest->epochs) {
			if (has_mark && other->first_slice <= range->after &&
			    other->last_slice > range->after)
				return false;
		}
		return !has_mark || range + 2 < ranges->at + ranges->len ||
		       epoch + 1 < manifest->epochs.at + manifest->epochs.len;
	}
	return false;
}

struct error *sessions_sweep(const char *database)
{
	scoped(sessions_release) struct named_ranges ranges = { 0 };
	scoped(db_store_close) struct db_store store = DB_STORE_NONE;
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;

	TRY(daemon_client_open(database, &client));
	if (client.socket >= 0)
		return NULL;
	TRY(db_store_open(database, false, &store));
	TRY(sessions_list(database, &ranges));
	scoped(db_manifest_release) struct db_manifest next =
		db_manifest_without_epochs(&store.manifest);

	vec_each(epoch, &store.manifest.epochs) {
		if (!is_unwanted(&ranges, &store.manifest, epoch))
			vec_add(&next.epochs, *epoch);
	}
	if (next.epochs.len == store.manifest.epochs.len)
		return NULL;
	TRY(db_store_commit(&store, &next));
	return db_store_sweep(&store, false);
}
