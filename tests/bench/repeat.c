/* Builds months of history in minutes: appends copies of a simulated hour or day to a database,
 * each at a later time. The sample files are hard links. See doc/performance.md. */
#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "libdb/admin/upgrade.h"
#include "libdb/compact/rollup.h"
#include "libdb/summary/source.h"
#include "libdb/write/writer.h"

#define MEMORY (72 << 20) /* what a daemon at its defaults gives to a roll-up */

struct copy {
	struct db_store *from, *to;
	int64_t later;
	uint64_t slices_later;
};

/* The copies need no syncing. */
int fsync(int fd)
{
	return fd < 0 ? -1 : 0;
}

static struct error *roll_up(struct db_store *store, enum db_level level)
{
	store->quota.rollup_memory = MEMORY;
	for (size_t at = 0; at < store->manifest.epochs.len; at++) {
		struct db_rollup job = { .level = level };
		uint64_t bytes = 0;

		if (store->manifest.epochs.at[at].level >= level)
			continue;
		vec_each(epoch, &store->manifest.epochs) {
			bytes += epoch < &store->manifest.epochs.at[at] ? 0 : epoch->bytes;
			if (bytes && (!job.inputs.len || bytes <= db_rollup_most_bytes(store)))
				vec_add(&job.inputs, *epoch);
			vec_add(&job.day, *epoch);
		}
		TRY(db_rollup_do(store, &job));
	}
	return NULL;
}

static void put_tables(const struct copy *copy, struct db_tables *tables, struct buf *out)
{
	vec_each(slice, &tables->slices) {
		slice->first += copy->slices_later;
		slice->last += copy->slices_later;
		slice->start += copy->later;
		slice->end += copy->later;
		slice->monotonic += copy->later;
	}
	db_tables_encode(tables, out);
}

static struct error *copy_index(const struct copy *copy, const struct db_period *epoch,
				unsigned kind, int dir)
{
	scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;
	scoped(buf_release) struct buf payload = { 0 };
	scoped(buf_release) struct buf file = { 0 };
	struct cursor rows;

	TRY(db_source_open(copy->from->dir, epoch, kind, &source));
	if (kind == DB_SOURCE_ROWS) {
		put_tables(copy, &source.segment.tables, &payload);
	} else {
		rows = source.segment.rows;
		buf_varint(&payload, rows.len);
		buf_put(&payload, rows.data, rows.len);
		size_t block = block_begin(&payload);

		put_tables(copy, &source.segment.tables, &payload);
		block_end(&payload, block);
		buf_put(&payload, source.segment.stacks.data + source.segment.stacks.at,
			cursor_left(&source.segment.stacks));
	}
	block_put(&file, &payload, BLOCK_TEXT);
	return file_create(dir, kind == DB_SOURCE_ROWS ? "index" : "totals", &file);
}

static struct error *copy_epoch(const struct copy *copy, const struct db_period *period)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int from = -1;
	scoped(fd_close) int to = -1;
	struct db_epoch epoch = *period->first;

	TRY(dir_open(copy->from->dir, db_epoch_path(epoch.number).text, &from));
	TRY(dir_list(from, &names));
	TRY(db_store_new_epoch(copy->to, &epoch.number, &to));
	vec_each(name, &names) {
		if (streq(*name, "index") || streq(*name, "totals"))
			TRY(copy_index(copy, period,
				       **name == 'i' ? DB_SOURCE_ROWS : DB_SOURCE_TOTALS, to));
		else if (linkat(from, *name, to, *name, 0) != 0)
			return error_os(errno, "cannot link %s", *name);
	}
	epoch.start += copy->later;
	epoch.end += copy->later;
	epoch.first_slice += copy->slices_later;
	epoch.last_slice += copy->slices_later;
	vec_add(&copy->to->manifest.epochs, epoch);
	return NULL;
}

/* The copy has the old bytes, and then new indexes. */
static struct error *copy_summaries(const struct copy *copy, const struct db_period *period,
				    const struct db_period *target)
{
	scoped(buf_release) struct buf file = { 0 };
	struct db_section indexes[DB_CONTENTS_ENTRIES] = { 0 };

	if (failed(file_read(copy->from->dir, db_period_path(period).text, SIZE_MAX, &file)))
		return NULL;
	for (enum db_summary_kind kind = 0; kind < DB_SUMMARY_KINDS; kind++) {
		scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;
		scoped(buf_release) struct buf payload = { 0 };

		if (failed(db_source_open(copy->from->dir, period, kind, &source)))
			continue;
		put_tables(copy, &source.segment.tables, &payload);
		vec_each(slice, &source.slices)
			slice->span.last_start += copy->later;
		db_summary_put_index(&source, &payload, &file, &indexes[kind]);
	}
	db_summary_put_contents(indexes, &file);
	return file_create(copy->to->dir, db_period_path(target).text, &file);
}

/* Copies the epochs, and the summaries of the periods below `above`. */
static struct error *append_copy(const struct copy *copy, enum db_period_kind above)
{
	const struct db_epoch *first = copy->from->manifest.epochs.at;
	const struct db_epoch *end = db_epochs_end(&copy->from->manifest);
	size_t known = copy->to->manifest.epochs.len;

	db_each_period(epoch, DB_PERIOD_EPOCH, first, end)
		TRY(copy_epoch(copy, &epoch));
	const struct db_epoch *copies = copy->to->manifest.epochs.at + known;

	for (enum db_period_kind kind = 0; kind < above; kind++) {
		db_each_period(period, kind, first, end)
			TRY(copy_summaries(copy, &period,
					   &(struct db_period){ kind,
								copies + (period.first - first),
								copies + (period.end - first) }));
	}
	return NULL;
}

static struct error *run(char **argv)
{
	scoped(db_writer_close) struct db_writer from = DB_WRITER_NONE;
	scoped(db_writer_close) struct db_writer to = DB_WRITER_NONE;
	scoped(fd_close) int summaries = -1;
	struct copy copy = { .from = &from.store, .to = &to.store };
	bool is_bare = streq(argv[6], "bare");
	uint64_t level;
	uint64_t start;
	uint64_t count;

	TRY(parse_integer(argv[3], 0, DB_LEVEL_DAYS, &level));
	TRY(parse_integer(argv[4], 0, UINT32_MAX, &start));
	TRY(parse_integer(argv[5], 0, UINT16_MAX, &count));
	TRY(db_writer_open(argv[1], false, &from) ?: db_writer_open(argv[2], false, &to));
	TRY(roll_up(&from.store, (enum db_level)level));
	from.store.manifest.log_run = DB_DAEMON_RUN + 1; /* so its last hour is over */
	if (!is_bare)
		TRY(db_upgrade(&from.store, &(struct db_upgrade){ 0 })
			    ?: dir_ensure(to.store.dir, DB_SUMMARIES, &summaries));
	for (uint64_t i = 0; i < count; i++) {
		copy.later = (int64_t)start * SECOND + (int64_t)i * (level ? DAY : HOUR) -
			     from.store.manifest.epochs.at->start;
		copy.slices_later = to.store.manifest.next_slice;
		to.store.manifest.next_slice += from.store.manifest.next_slice;
		TRY(append_copy(&copy, is_bare ? DB_PERIOD_EPOCH
				       : level ? DB_PERIOD_WEEK
					       : DB_PERIOD_DAY));
	}
	struct db_manifest next = db_manifest_copy(&to.store.manifest);

	TRY(db_store_commit(&to.store, &next));
	return streq(argv[6], "last") ? db_upgrade(&to.store, &(struct db_upgrade){ 0 }) : NULL;
}

int main(int argc, char **argv)
{
	memory_prefer_reuse();
	if (argc != 7)
		return say_error(
			error_usage("usage: repeat FROM TO LEVEL START COUNT bare|more|last"));
	return say_error(run(argv));
}
