/* Summaries under faults, and their verification. tests/replay/test_summaries.py has their use. */
#include "libbase/os/file.h"
#include "libdb/admin/check.h"
#include "tests/unit/db/db_rig.h"
#include "tests/unit/db/faults.h"

static void append_many_rows(struct db_rig *rig)
{
	rig->images = 1;
	rig->rows = 20000;
	CHECK_OK(rig_append(rig));
	CHECK_OK(rig_append(rig));
}

static size_t count_damage(const struct db_rig *rig)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };

	CHECK_OK(db_check(rig->path, &findings));
	return findings.damage.len;
}

static char *path_of(const struct db_rig *rig, size_t epoch, enum db_summary kind)
{
	return eformat("%s/%s/%s", rig->path,
		       db_epoch_path(rig->writer.store.manifest.epochs.at[epoch].number).text,
		       db_summary_files[kind]);
}

static bool has_summary(const struct db_rig *rig, size_t epoch, enum db_summary kind)
{
	scoped(free_pointer) char *path = path_of(rig, epoch, kind);

	return access(path, F_OK) == 0;
}

static void sweep_faults(bool for_good)
{
	unsigned left_out = 0;

	for (unsigned step = 1, struck = true; struck; step++) {
		CHECK_OK(tree_remove(AT_FDCWD, test_path("db")));
		scoped(rig_close) struct db_rig rig = rig_open();

		append_many_rows(&rig);
		faults_arm(step, for_good);
		bool is_sealed = !failed(db_seal(&rig.writer, true));

		struck = faults_disarm();
		CHECK_EQ(count_damage(&rig), 0);
		CHECK(sums_equal(rig_read(rig.path), rig.expected));
		left_out += is_sealed && !has_summary(&rig, 0, DB_SUMMARY_FUNCTIONS);
		CHECK(struck || has_summary(&rig, 0, DB_SUMMARY_FUNCTIONS));
	}
	CHECK(for_good ? !left_out : left_out);
}

SLOW_TEST(a_seal_goes_on_without_a_summary_that_cannot_be_written)
{
	sweep_faults(false);
}

TEST(a_crash_leaves_no_part_of_a_summary)
{
	sweep_faults(true);
}

TEST(a_summary_of_other_samples_is_found_and_made_again)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	for (int epoch = 0; epoch < 2; epoch++) {
		append_many_rows(&rig);
		CHECK_OK(db_seal(&rig.writer, epoch == 0));
	}
	scoped(free_pointer) char *first = path_of(&rig, 0, DB_SUMMARY_FUNCTIONS);
	scoped(free_pointer) char *second = path_of(&rig, 1, DB_SUMMARY_FUNCTIONS);
	scoped(db_findings_release) struct db_findings findings = { 0 };

	CHECK_EQ(unlink(second), 0);
	CHECK_EQ(count_damage(&rig), 0);
	CHECK_EQ(link(first, second), 0);
	CHECK_EQ(count_damage(&rig), 1);
	db_writer_close(&rig.writer);
	rig.writer = DB_WRITER_NONE;
	CHECK_OK(db_repair(rig.path, &findings));
	CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
	CHECK_EQ(count_damage(&rig), 0);
	CHECK(has_summary(&rig, 1, DB_SUMMARY_FUNCTIONS));
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}
