/* Tests roll-up, expiry, the size cap and repair, on a simulated clock. */
#include "libdb/compact/retention.h"

#include "libbase/os/file.h"
#include "libdb/admin/check.h"
#include "pp/profile/profile.h"
#include "pp/query/run.h"
#include "pp/time/range.h"
#include "pp/time/stretches.h"
#include "tests/unit/db/db_rig.h"
#include "tests/unit/db/faults.h"

static const struct db_numbers none;

static void live_for(struct db_rig *rig, int64_t time)
{
	for (int64_t end = rig->now + time; rig->now < end;) {
		CHECK_OK(rig_append(rig));
		if (rig->now % HOUR == 0)
			CHECK_OK(db_seal(&rig->writer, true));
	}
}

static struct error *roll_up(struct db_rig *rig, struct db_limits limits, int64_t now)
{
	for (struct db_rollup job = { 0 };
	     db_plan_rollup(&rig->writer.store, &limits, now, &none, &job);)
		TRY(db_rollup_do(&rig->writer.store, &job));
	return NULL;
}

static bool counts_by_address_hold(const struct db_rig *rig)
{
	struct sums sums = rig_read(rig->path);

	return sums.samples == rig->expected.samples && sums.by_address == rig->expected.by_address;
}

struct answer {
	uint64_t samples;
	int64_t start, end;
};

static struct answer ask(const struct db_rig *rig, struct db_range range, unsigned keys)
{
	struct query query = {
		.selection = { .database = rig->path, .directory = rig->path, .range = range },
		.needs.keys = keys
	};
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };
	scoped(profile_release) struct profile profile = { 0 };

	CHECK_OK(query_run(&query, &symbolizer, &profile));
	return (struct answer){ profile_samples(&profile), profile.coverage.start,
				profile.coverage.end };
}

static struct db_range minute_at(int64_t offset)
{
	return (struct db_range){ .since = RIG_START + offset,
				  .until = RIG_START + offset + MINUTE,
				  .run = DB_RUN_ALL };
}

TEST(rollup_keeps_counts_marks_and_spikes)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	const struct db_manifest *manifest = &rig.writer.store.manifest;
	struct db_range marked = DB_EVERYTHING;

	live_for(&rig, 33 * MINUTE);
	rig.mark = "one";
	live_for(&rig, 4 * MINUTE);
	rig.mark = "two";
	live_for(&rig, 66 * MINUTE);
	rig.rows = 400; /* the spike, from 01:43 */
	live_for(&rig, 15 * MINUTE);
	rig.rows = 40;
	live_for(&rig, 62 * MINUTE);
	CHECK_OK(range_resolve(rig.path, "one", "TWO", rig.now, &marked));
	struct answer between = ask(&rig, marked, BY_IMAGE);
	struct answer spike = ask(&rig, minute_at(110 * MINUTE), BY_IMAGE);
	struct answer calm = ask(&rig, minute_at(5 * MINUTE), BY_IMAGE);

	CHECK(between.end - between.start == 4 * MINUTE && calm.end - calm.start == MINUTE);
	CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = 7 * DAY }, rig.now + 7 * DAY));
	CHECK_EQ(manifest->epochs.len, 3); /* that day is not over for a week yet */
	for (enum db_level level = DB_LEVEL_10_MINUTES; level <= DB_LEVEL_HOURS; level++) {
		CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = 7 * DAY },
				 rig.now + 20 * DAY * level));
		CHECK(manifest->epochs.len == 1 && manifest->epochs.at->level == level);
		CHECK(counts_by_address_hold(&rig));
		CHECK_EQ(ask(&rig, marked, BY_IMAGE).samples, between.samples);
		CHECK_EQ(ask(&rig, minute_at(110 * MINUTE), BY_IMAGE).samples, spike.samples);
		CHECK_EQ(ask(&rig, minute_at(5 * MINUTE), BY_APP).samples, calm.samples);
		struct answer widened = ask(&rig, minute_at(5 * MINUTE), BY_IMAGE);

		CHECK_EQ(widened.start, RIG_START);
		CHECK_EQ(widened.end,
			 level == DB_LEVEL_HOURS ? between.start : RIG_START + 10 * MINUTE);
	}
}

TEST(gaps_and_steps_of_the_clock_survive_rollup)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(stretches_release) struct stretches held = { 0 };

	live_for(&rig, 2 * MINUTE);
	rig.now += MINUTE;
	live_for(&rig, 2 * MINUTE);
	rig.now -= 3 * MINUTE;
	live_for(&rig, 2 * MINUTE);
	CHECK_OK(db_seal(&rig.writer, false));
	struct db_rollup job = { .level = DB_LEVEL_BARE_DAYS };

	vec_add(&job.inputs, *rig.writer.store.manifest.epochs.at);
	CHECK_OK(db_rollup_do(&rig.writer.store, &job));
	CHECK_OK(stretches_load(rig.path, DB_EVERYTHING, &held));
	CHECK(held.stretches.len == 3 && counts_by_address_hold(&rig));
	vec_each(stretch, &held.stretches)
		CHECK(stretch->covered == 2 * MINUTE && stretch->resolution == 2 * MINUTE);
}

TEST(a_reader_keeps_its_epochs_through_rollup_and_expiry_but_not_at_the_cap)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	struct sums seen;

	rig.slice = 10 * MINUTE;
	live_for(&rig, 3 * HOUR);
	CHECK_OK(db_snapshot_open(rig.path, DB_EVERYTHING, &snapshot));
	CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = HOUR }, rig.now + DAY));
	CHECK_OK(db_expire(&rig.writer.store, rig.now + 1));
	CHECK_EQ(rig_read(rig.path).samples, 0);
	CHECK(rig_sum_snapshot(snapshot, &seen) == 0 && sums_equal(seen, rig.expected));
	CHECK(db_make_room(&rig.writer.store));
	CHECK(rig_sum_snapshot(snapshot, &seen) > 0 &&
	      db_snapshot_epoch_is_gone(snapshot, db_snapshot_epoch(snapshot, 0)));
}

static void check_is_clean(const char *path)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };

	CHECK_OK(db_check(path, &findings));
	if (findings.damage.len)
		test_fail(__FILE__, __LINE__, "%s", findings.damage.at[0]);
}

static void do_everything(struct db_rig *rig)
{
	error_free(rig_append(rig));
	error_free(db_sync(&rig->writer));
	error_free(rig_append(rig));
	error_free(db_seal(&rig->writer, true));
	error_free(rig_append(rig));
	error_free(roll_up(rig, (struct db_limits){ .keep_detail = SECOND }, rig->now + HOUR));
	error_free(db_expire(&rig->writer.store, RIG_START + DAY));
}

static void sweep_faults(bool for_good)
{
	unsigned step = 1;

	for (bool struck = true; struck; step++) {
		CHECK_OK(tree_remove(AT_FDCWD, test_path("db")));
		scoped(rig_close) struct db_rig rig = rig_open();

		rig.images = 1;
		rig.slice = HOUR;
		live_for(&rig, HOUR);
		struct sums oldest = rig.expected;

		rig.now += 2 * DAY;
		live_for(&rig, HOUR);
		faults_arm(step, for_good);
		do_everything(&rig);
		struck = faults_disarm();
		check_is_clean(rig.path);
		if (for_good) {
			db_writer_close(&rig.writer);
			rig.writer = DB_WRITER_NONE;
			CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
		}
		CHECK_OK(rig_append(&rig));
		CHECK_OK(db_seal(&rig.writer, true));
		CHECK_OK(db_expire(&rig.writer.store, RIG_START + DAY));
		rig.expected.samples -= oldest.samples;
		rig.expected.by_address -= oldest.by_address;
		if (!counts_by_address_hold(&rig))
			test_fail(__FILE__, __LINE__, "wrong counts after a fault at operation %u",
				  step);
		CHECK(struck || rig.writer.store.manifest.epochs.at->level == DB_LEVEL_10_MINUTES);
	}
	CHECK(step > 100);
}

SLOW_TEST(each_sample_counts_once_whichever_file_operation_fails)
{
	sweep_faults(false);
}

TEST(each_sample_counts_once_after_a_crash_at_any_file_operation)
{
	sweep_faults(true);
}

static const char *watched;
static uint64_t largest;

static void note_size(void)
{
	uint64_t size = tree_size(AT_FDCWD, watched);

	largest = MAX(largest, size);
}

TEST(the_cap_holds_after_every_write_and_history_is_coarsened_first)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct db_store *store = &rig.writer.store;
	struct db_limits limits =
		db_writer_limit(&rig.writer, (struct db_limits){ .max_size = DB_SMALLEST_CAP },
				(struct db_limits){ 0 });
	uint64_t written = 0;

	watched = rig.path;
	faults_watch(note_size);
	rig.slice = 20 * MINUTE;
	rig.rows = 2000;
	while (rig_read(rig.path).samples == rig.expected.samples) {
		live_for(&rig, HOUR);
		written += store->manifest.epochs.at[store->manifest.epochs.len - 1].bytes;
		CHECK_OK(roll_up(&rig, limits, rig.now));
		if (db_is_crowded(store)) {
			CHECK_EQ(store->manifest.epochs.at->level, DB_LEVEL_BARE_DAYS);
			CHECK(db_make_room(store));
		}
	}
	CHECK_EQ(store->manifest.epochs.at[store->manifest.epochs.len - 1].level, DB_LEVEL_SEALED);
	struct error *err;

	while (!(err = rig_append(&rig))) /* no maintenance runs to free space */
		continue;
	faults_watch(NULL);
	CHECK_FAILS(err, "--max-size");
	CHECK(written > DB_SMALLEST_CAP / 2 && largest > DB_SMALLEST_CAP * 3 / 4 &&
	      largest <= DB_SMALLEST_CAP);
}

static void repair(struct db_rig *rig)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };

	db_writer_close(&rig->writer);
	CHECK_OK(db_repair(rig->path, &findings));
	check_is_clean(rig->path);
}

TEST(a_lost_manifest_is_rebuilt_without_counting_anything_twice)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(db_findings_release) struct db_findings findings = { 0 };

	rig.slice = 10 * MINUTE;
	live_for(&rig, 150 * MINUTE);
	CHECK_OK(db_snapshot_open(rig.path, DB_EVERYTHING,
				  &snapshot)); /* so the roll-up's inputs stay */
	CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = HOUR }, rig.now + DAY));
	CHECK(unlink(test_path("db/MANIFEST")) == 0);
	CHECK_FAILS(db_check(rig.path, &findings), "check --repair");
	repair(&rig);
	CHECK(counts_by_address_hold(&rig));
}

TEST(repair_keeps_the_sound_files_of_an_epoch_and_counts_the_rest_as_lost)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(stretches_release) struct stretches held = { 0 };
	scoped(db_findings_release) struct db_findings findings = { 0 };

	rig.slice = 10 * MINUTE;
	live_for(&rig, HOUR);
	CHECK(truncate(test_path("db/epochs/2/image_1.so-00000000000000000000000000000002.samples"),
		       100) == 0);
	CHECK_OK(db_check(rig.path, &findings));
	CHECK(findings.damage.len == 1 && strstr(findings.damage.at[0], "image_1.so"));
	repair(&rig);
	CHECK_OK(stretches_load(rig.path, DB_EVERYTHING, &held));
	CHECK_EQ(held.stretches.at->samples, findings.samples);
	CHECK_EQ(held.stretches.at->samples + held.stretches.at->lost, rig.expected.samples);
	CHECK(findings.samples > rig.expected.samples / 2 &&
	      tree_size(AT_FDCWD, test_path("db/damaged")) > 4096);
}

TEST(repair_keeps_the_totals_of_an_epoch_that_was_rolled_up)
{
	scoped(rig_close) struct db_rig rig = rig_open();

	live_for(&rig, HOUR);
	struct answer before = ask(&rig, minute_at(5 * MINUTE), BY_APP);

	CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = DAY }, rig.now + 5 * DAY));
	scoped(free_pointer) char *file =
		eformat("%s/%s/image_1.so-00000000000000000000000000000002.samples", rig.path,
			db_epoch_path(rig.writer.store.manifest.epochs.at->number).text);

	CHECK(truncate(file, 100) == 0);
	repair(&rig);
	struct answer after = ask(&rig, minute_at(5 * MINUTE), BY_APP);

	CHECK(after.samples == before.samples && after.end - after.start == MINUTE);
}

TEST(a_damaged_file_is_kept_once_however_often_that_is_tried)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(texts_release) struct texts kept = { 0 };

	CHECK(mkdir(test_path("db/damaged"), DIRECTORY_MODE) == 0);
	CHECK(link(test_path("db/" DB_MANIFEST), test_path("db/damaged/1-" DB_MANIFEST)) == 0);
	CHECK_OK(db_store_keep_damaged(&rig.writer.store, DB_MANIFEST));
	dir_list_sorted(AT_FDCWD, test_path("db/damaged"), &kept);
	CHECK_EQ(kept.len, 1);
}

struct callers {
	uint64_t pruned, others; /* samples, by their innermost caller */
	size_t frames;
};

static struct callers count_callers(const struct db_rig *rig)
{
	struct query query = { .selection = { .directory = rig->path, .range = DB_EVERYTHING },
			       .needs.keys = BY_STACK | BY_ADDRESS };
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };
	scoped(profile_release) struct profile profile = { 0 };
	struct callers found = { 0 };

	query.selection.database = rig->path;
	CHECK_OK(query_run(&query, &symbolizer, &profile));
	vec_each(bucket, &profile.buckets) {
		if (!bucket->caller)
			continue;
		uint32_t image =
			profile.locations.at[profile.calls.at[bucket->caller - 1].location].image;
		bool is_cut = profile.tables.images.at[image].kind == DB_IMAGE_CUT;

		*(is_cut ? &found.pruned : &found.others) += bucket->count.samples;
	}
	found.frames = profile.calls.len;
	return found;
}

TEST(rollup_prunes_rare_callers_and_keeps_counts_by_address)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct db_rollup job = { .level = DB_LEVEL_BARE_DAYS };

	rig.rows = 20000; /* so that this slice's callers are common, and all later ones rare */
	live_for(&rig, rig.slice);
	struct callers common = count_callers(&rig);

	rig.rows = 5;
	live_for(&rig, HOUR - rig.slice);
	struct callers before = count_callers(&rig);

	vec_add(&job.inputs, *rig.writer.store.manifest.epochs.at);
	CHECK_OK(db_rollup_do(&rig.writer.store, &job));
	struct callers after = count_callers(&rig);

	CHECK(counts_by_address_hold(&rig) && before.frames > 500 && !before.pruned);
	CHECK(after.frames <= 2 * common.frames + 1 && after.others >= common.others);
	CHECK_EQ(after.pruned + after.others, before.others);
	check_is_clean(rig.path);
}

/* A snapshot, and what the model held when it was opened. */
struct candidate {
	struct db_snapshot *snapshot;
	struct sums expected;
};

static void witness_close(struct candidate *candidate)
{
	struct sums sums;

	if (!candidate->snapshot)
		return;
	CHECK_EQ(rig_sum_snapshot(candidate->snapshot, &sums), 0);
	CHECK(sums.samples == candidate->expected.samples &&
	      sums.by_address == candidate->expected.by_address);
	db_snapshot_close(TAKE(candidate->snapshot));
}

TEST(random_operations_on_a_store_agree_with_a_model)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct candidate candidate_pids[3] = { 0 };
	bool has_detail = true;

	rig.rows = 12;
	for (int step = 0; step < 700; step++) {
		struct candidate *candidate =
			&candidate_pids[test_random(ARRAY_LEN(candidate_pids))];
		uint64_t choice = test_random(100);

		if (choice < 55) {
			rig.slice = (1 + (int64_t)test_random(200)) * SECOND;
			rig.mark = test_random(10) ? NULL : "mark";
			CHECK_OK(rig_append(&rig));
		} else if (choice < 62) {
			rig.now += ((int64_t)test_random(30) - 4) * HOUR;
		} else if (choice < 72) {
			CHECK_OK(db_seal(&rig.writer, true));
		} else if (choice < 79) { /* as after a kill */
			db_writer_close(&rig.writer);
			rig.writer = DB_WRITER_NONE;
			CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
		} else if (choice < 84) {
			CHECK_OK(roll_up(&rig, (struct db_limits){ .keep_detail = DAY },
					 rig.now + (int64_t)test_random(100) * DAY));
			has_detail = false;
		} else if (choice < 98) {
			witness_close(candidate);
			candidate->expected = rig.expected;
			CHECK_OK(db_snapshot_open(rig.path, DB_EVERYTHING, &candidate->snapshot));
		} else {
			for (size_t i = 0; i < ARRAY_LEN(candidate_pids); i++)
				witness_close(&candidate_pids[i]);
			CHECK_OK(db_writer_reset(&rig.writer));
			rig.expected = (struct sums){ 0 };
			has_detail = true;
		}
		CHECK(has_detail ? sums_equal(rig_read(rig.path), rig.expected)
				 : counts_by_address_hold(&rig));
	}
	for (size_t i = 0; i < ARRAY_LEN(candidate_pids); i++)
		witness_close(&candidate_pids[i]);
}

TEST(the_default_cap_follows_the_cpus_and_the_disk_and_never_costs_history)
{
	const uint64_t gb = UINT64_C(1) << 30;

	CHECK_EQ(db_cap_for(2, 1000 * gb, 900 * gb, 0), 2 * gb);
	CHECK_EQ(db_cap_for(64, 1000 * gb, 900 * gb, 0), 24 * gb);
	CHECK_EQ(db_cap_for(64, 100 * gb, 90 * gb, 0), 10 * gb);
	CHECK_EQ(db_cap_for(64, 1000 * gb, 8 * gb, 3 * gb), 7 * gb);
	CHECK_EQ(db_cap_for(64, 10 * gb, gb, 0), 2 * gb);
	CHECK_EQ(db_cap_for(4, 1000 * gb, 0, 9 * gb), 9 * gb);
}
