/* Tests writing, sealing and reading a database, and its handling of crashes and damage. */
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/columns.h"
#include "libdb/merge/merge.h"
#include "tests/unit/db/db_rig.h"
#include "tests/unit/db/faults.h"

static void append_slices(struct db_rig *rig, unsigned count)
{
	while (count--)
		CHECK_OK(rig_append(rig));
}

static const char *in_db(const char *name)
{
	scoped(free_pointer) char *path = eformat("db/%s", name);

	return test_path(path);
}

static const char *log_of(const struct db_rig *rig)
{
	return in_db(db_log_path(rig->writer.store.manifest.log).text);
}

static size_t damage_in(const char *path, struct sums *sums)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;

	return failed(db_snapshot_open(path, DB_EVERYTHING, &snapshot))
		       ? 1
		       : rig_sum_snapshot(snapshot, sums);
}

TEST(rows_read_back_alike_from_the_log_and_from_epochs)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	for (int round = 0; round < 3; round++) {
		rig.rows = round == 1 ? 100000 : 40; /* several blocks */
		append_slices(&rig, round == 1 ? 2 : 30);
		CHECK(sums_equal(rig_read(rig.path), rig.expected));
		CHECK_OK(db_seal(&rig.writer, true));
		CHECK(sums_equal(rig_read(rig.path), rig.expected));
	}
	CHECK(rig.expected.samples > 200000 && rig.writer.store.manifest.epochs.len == 3);
}

TEST(sample_files_carry_their_own_names)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 5);
	CHECK_OK(db_seal(&rig.writer, false));
	CHECK_OK(tree_remove(AT_FDCWD, in_db("images")));
	CHECK(access(in_db("epochs/2/image_0.so-00000000000000000000000000000001.samples"), F_OK) ==
	      0);
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}

TEST(past_the_cap_on_files_the_smallest_images_share_one)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int dir = -1;

	rig.images = DB_MAX_SAMPLE_FILES + 40;
	rig.rows = 3000;
	append_slices(&rig, 2);
	CHECK_OK(db_seal(&rig.writer, false));
	CHECK_OK(dir_open(AT_FDCWD, in_db("epochs/2"), &dir));
	CHECK_OK(dir_list(dir, &names));
	CHECK(names.len > 100 && names.len <= DB_MAX_SAMPLE_FILES + 3);
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}

TEST(a_view_is_not_changed_by_a_seal)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	struct sums seen;

	append_slices(&rig, 3);
	struct sums before = rig.expected;

	CHECK_OK(db_snapshot_open(rig.path, DB_EVERYTHING, &snapshot));
	append_slices(&rig, 3);
	CHECK_OK(db_seal(&rig.writer, true));
	CHECK_EQ(rig_sum_snapshot(snapshot, &seen), 0);
	CHECK(sums_equal(seen, before));
}

TEST(a_log_torn_at_any_byte_keeps_its_whole_frames)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 2);
	CHECK_OK(db_sync(&rig.writer));
	struct sums whole = rig.expected;
	uint64_t whole_size = rig.writer.extent.size;
	const char *log = log_of(&rig);

	append_slices(&rig, 1);
	for (uint64_t size = rig.writer.extent.size; size-- > whole_size;) {
		CHECK(truncate(log, (off_t)size) == 0);
		CHECK(sums_equal(rig_read(rig.path), whole));
	}
}

TEST(the_next_writer_seals_what_a_crash_left)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 4);
	db_writer_close(&rig.writer);
	rig.writer = DB_WRITER_NONE;
	CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
	append_slices(&rig, 1);
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
	CHECK_EQ(rig.writer.store.manifest.epochs.len, 1);
}

TEST(a_sync_waits_for_the_disk_and_tells_of_its_failure)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 2);
	faults_arm(1, false);
	CHECK_FAILS(db_sync(&rig.writer), "cannot sync");
	CHECK(faults_disarm());
	CHECK_OK(db_sync(&rig.writer));
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}

static void check_every_flip_is_noticed(const struct db_rig *rig, const char *path,
					size_t spared_tail)
{
	scoped(buf_release) struct buf bytes = { 0 };
	struct sums seen;

	CHECK_OK(file_read(AT_FDCWD, path, 1 << 20, &bytes));
	for (size_t at = 0; at + spared_tail < bytes.len; at++) {
		bytes.data[at] ^= 0x10;
		test_write_file(path, bytes.data, bytes.len);
		if (!damage_in(rig->path, &seen))
			test_fail(__FILE__, __LINE__, "byte %zu of %s changed unnoticed", at, path);
		bytes.data[at] ^= 0x10;
	}
	test_write_file(path, bytes.data, bytes.len);
	CHECK(bytes.len > spared_tail && sums_equal(rig_read(rig->path), rig->expected));
}

TEST(every_changed_byte_is_noticed)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 2);
	CHECK_OK(db_seal(&rig.writer, true));
	append_slices(&rig, 1);
	uint64_t frames = rig.writer.extent.size;

	CHECK_OK(db_sync(&rig.writer));
	check_every_flip_is_noticed(&rig, in_db("MANIFEST"), 0);
	check_every_flip_is_noticed(&rig, in_db("epochs/2/index"), 0);
	check_every_flip_is_noticed(&rig, in_db("epochs/2/stacks"), 0);
	check_every_flip_is_noticed(
		&rig, in_db("epochs/2/image_1.so-00000000000000000000000000000002.samples"), 0);
	/* The sync marker holds no samples, and damage to it looks like a torn tail. */
	check_every_flip_is_noticed(&rig, log_of(&rig), rig.writer.extent.size - frames);
}

static uint64_t last_slice_number(const char *path)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(db_segment_release) struct db_segment segment = { 0 };

	CHECK_OK(db_snapshot_open(path, DB_EVERYTHING, &snapshot));
	CHECK_OK(db_snapshot_open_segment(snapshot, db_snapshot_segment_count(snapshot) - 1,
					  &segment));
	return segment.tables.slices.at->last;
}

TEST(reset_drops_everything_but_never_repeats_a_slice_number)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	append_slices(&rig, 3);
	CHECK_OK(db_seal(&rig.writer, true));
	append_slices(&rig, 3);
	uint64_t before = last_slice_number(rig.path);

	CHECK_OK(db_writer_reset(&rig.writer));
	CHECK_EQ(rig_read(rig.path).samples, 0);
	CHECK(access(in_db("epochs/2"), F_OK) != 0 && access(in_db("images"), F_OK) != 0);
	append_slices(&rig, 1);
	CHECK(last_slice_number(rig.path) > before);
}

TEST(a_database_has_one_writer)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(db_writer_close) struct db_writer second = DB_WRITER_NONE;

	scoped(free_pointer) char *words =
		eformat("already running on %s (pid %d)", rig.path, getpid());

	CHECK_FAILS(db_writer_open(rig.path, true, &second), words);
}

TEST(a_directory_that_is_no_database_is_left_alone)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;

	test_write_file(test_path("MANIFEST"), "README\nsetup.py\n", 16);
	CHECK_FAILS(db_writer_open(test_path(""), false, &writer), "not an Everprof database");
	CHECK(access(test_path("lock"), F_OK) != 0);
}

TEST(a_newer_format_is_refused_untouched)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;

	test_write_file(test_path("MANIFEST"), "EVERPROF\x02\0\0\0anything", 20);
	CHECK_FAILS(db_snapshot_open(test_path(""), DB_EVERYTHING, &snapshot), "format 2");
	CHECK_FAILS(db_writer_open(test_path(""), false, &writer), "format 2");
	CHECK(access(test_path("lock"), F_OK) != 0);
}

struct pair {
	uint32_t first;
	uint64_t second;
};

TEST(a_table_may_gain_columns_at_its_end)
{
	static const struct column old[] = { COLUMN(struct pair, first, 0) };
	static const struct column new[] = { COLUMN(struct pair, first, 0),
					     COLUMN(struct pair, second, 0) };
	const struct pair pairs[] = { { 7, UINT64_MAX }, { 3, 9 } };
	scoped(buf_release) struct buf bytes = { 0 };
	size_t count;

	columns_encode(LAYOUT(struct pair, new), pairs, 2, &bytes);
	columns_encode(LAYOUT(struct pair, old), pairs, 2, &bytes);
	struct cursor c = cursor_of(&bytes);
	scoped(free_pointer) struct pair *by_old =
		columns_decode(LAYOUT(struct pair, old), &c, NULL, &count);
	scoped(free_pointer) struct pair *by_new =
		columns_decode(LAYOUT(struct pair, new), &c, NULL, &count);

	CHECK(count == 2 && !c.overrun && !cursor_left(&c));
	CHECK(by_old[1].first == 3 && by_new[1].first == 3 && by_new[0].second == 0);
}
