/* Joins and summaries: their answers against a full scan's, under faults, and their verification.
 */
#include <stdio.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/admin/check.h"
#include "libdb/admin/upgrade.h"
#include "libdb/compact/join.h"
#include "libdb/compact/retention.h"
#include "libdb/summary/files.h"
#include "libdb/summary/source.h"
#include "pp/query/run.h"
#include "tests/unit/db/db_rig.h"
#include "tests/unit/db/faults.h"

static void append_epoch(struct db_rig *rig, unsigned slices)
{
	while (slices--)
		CHECK_OK(rig_append(rig));
	CHECK_OK(db_seal(&rig->writer, true));
}

static struct error *upgrade(struct db_rig *rig)
{
	rig->writer.store.manifest.log_run = DB_DAEMON_RUN + 1; /* so the last hour is over */
	struct error *err = db_upgrade(&rig->writer.store, &(struct db_upgrade){ 0 });

	rig->writer.store.manifest.log_run = DB_DAEMON_RUN;
	return err;
}

static size_t count_damage(const struct db_rig *rig)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };

	CHECK_OK(db_check(rig->path, &findings));
	return findings.damage.len;
}

/* Returns a bit for each kind of summary that periods of this kind have. */
static unsigned kinds_made(const struct db_rig *rig, enum db_period_kind of)
{
	const struct db_store *store = &rig->writer.store;
	unsigned kinds = 0;

	db_each_period(period, of, store->manifest.epochs.at, db_epochs_end(&store->manifest)) {
		for (unsigned kind = 0; kind < DB_SUMMARY_KINDS; kind++) {
			scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;

			kinds |= (unsigned)!failed(
					 db_source_open(store->dir, &period, kind, &source))
				 << kind;
		}
	}
	return kinds;
}

/* Checksums of an answer, which do not depend on how its entries are numbered. */
struct answer {
	uint64_t header, by_image, flat, stacks, samples, pruned_below;
	bool is_pruned;
};

static uint64_t hash_string_of(const struct profile *profile, uint64_t state, uint32_t text)
{
	return hash_word(state, hash_bytes(profile_text(profile, text),
					   strlen(profile_text(profile, text))));
}

static uint64_t hash_location(const struct profile *profile, uint64_t state, uint32_t number)
{
	const struct location *at = &profile->locations.at[number];
	unsigned keys = profile->query->needs.keys;

	if (keys & BY_CODE)
		state = hash_string_of(profile, state, location_image(profile, number)->path);
	return hash_word(hash_string_of(profile, state, keys & BY_SYMBOL ? at->name : 0),
			 keys & BY_SYMBOL ? at->address : 0);
}

static uint64_t hash_header(const struct profile *profile)
{
	const struct coverage *c = &profile->coverage;
	const int64_t numbers[] = { (int64_t)c->slices, c->start,     c->end,	 c->covered,
				    c->longest,		c->rolled_up, c->partial };
	uint64_t state = hash_bytes(numbers, sizeof(numbers));

	vec_each(step, &profile->time_steps)
		state = hash_word(state, hash_bytes(step, sizeof(*step)));
	vec_each(milestone, &profile->milestones)
		state = hash_string_of(profile,
				       state + (uint64_t)milestone->start + milestone->kind,
				       milestone->name);
	vec_each(event, &profile->events)
		state = hash_word(state + event->all.samples, event->all.weight + event->cpu_ns);
	return state;
}

static struct answer ask(const struct query *query)
{
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };
	scoped(profile_release) struct profile profile = { 0 };
	struct answer answer = { 0 };

	CHECK_OK(query_run(query, &symbolizer, &profile));
	CHECK(!profile.coverage.partial);
	answer.header = hash_header(&profile);
	answer.pruned_below = profile.coverage.pruned_below;
	vec_each(bucket, &profile.buckets) {
		const struct db_context *who = bucket_context(&profile, bucket);
		uint64_t state =
			hash_string_of(&profile, hash_word(bucket->time_step, who->pid), who->app);
		uint64_t amount = bucket->count.samples + 3 * bucket->count.weight;

		answer.by_image +=
			hash_string_of(&profile, state,
				       location_image(&profile, bucket->location)->path) *
			amount;
		state = hash_location(&profile, state, bucket->location);
		answer.flat += state * amount;
		for (uint32_t at = bucket->caller; at; at = profile.calls.at[at - 1].caller) {
			uint32_t location = profile.calls.at[at - 1].location;

			state = hash_location(&profile, state, location);
			answer.is_pruned |=
				location_image(&profile, location)->kind == DB_IMAGE_CUT;
		}
		answer.stacks += state * amount;
		answer.samples += bucket->count.samples;
	}
	vec_each(bucket, &profile.called) {
		for (uint32_t at = bucket->caller; at; at = profile.calls.at[at - 1].caller) {
			uint32_t location = profile.calls.at[at - 1].location;

			if (profile.locations.at[location].selected)
				answer.stacks += hash_location(&profile, 0, location) *
						 bucket->count.samples;
		}
	}
	return answer;
}

static struct answer ask_without_summaries(const struct db_rig *rig, const struct query *query)
{
	int dir = rig->writer.store.dir;

	CHECK_EQ(renameat(dir, DB_SUMMARIES, dir, "hidden"), 0);
	struct answer answer = ask(query);

	CHECK_EQ(renameat(dir, "hidden", dir, DB_SUMMARIES), 0);
	return answer;
}

static struct query query_of(const struct db_rig *rig, unsigned keys)
{
	return (struct query){ .selection = { rig->path, rig->path, DB_EVERYTHING },
			       .needs.keys = keys };
}

/* Eight days before a month of summaries ends. */
#define FIRST_DAY (RIG_START - 16 * DAY)

/* Nine days, with busy stretches in short slices, marks and gaps. The first days are rolled up. */
static void live_for_days(struct db_rig *rig)
{
	rig->is_steady = true;
	rig->now = FIRST_DAY;
	for (int day = 0; day < 9; day++) {
		int64_t end = FIRST_DAY + (day + 1) * DAY;

		for (int epoch = 0; day % 4 == 0 && epoch < 3; epoch++) {
			rig->slice = (int64_t)(20 + test_random(20)) * SECOND;
			rig->rows = 4000;
			rig->mark = test_random(2) ? "deploy" : NULL;
			append_epoch(rig, 24);
			rig->now += test_random(3) ? 0 : 7 * SECOND;
		}
		rig->rows = 500;
		for (rig->slice = 37 * MINUTE; rig->now + 8 * rig->slice < end;)
			append_epoch(rig, 8);
		rig->now = end;
	}
	for (struct db_rollup job = { 0 };
	     db_plan_rollup(&rig->writer.store, &(struct db_limits){ .keep_detail = 7 * DAY },
			    rig->now, &(struct db_numbers){ 0 }, &job);)
		CHECK_OK(db_rollup_do(&rig->writer.store, &job));
	CHECK_OK(rig_append(rig)); /* and the log */
}

/* Often in a busy stretch, and often where a period or a summary's slice begins. */
static int64_t random_time(void)
{
	static const int64_t units[] = { MILLISECOND, SECOND, MINUTE, 5 * MINUTE, HOUR };
	int64_t within = (int64_t)test_random(test_random(3) ? 40 * MINUTE : DAY);
	int64_t day = (int64_t)(test_random(3) ? 4 * test_random(3) : test_random(10));

	return FIRST_DAY + day * DAY + within - within % units[test_random(ARRAY_LEN(units))];
}

static void check_random_question(const struct db_rig *rig)
{
	static const unsigned details[] = { 0,
					    BY_IMAGE,
					    BY_SYMBOL,
					    BY_SYMBOL | BY_ADDRESS,
					    BY_SYMBOL | BY_STACK,
					    BY_SYMBOL | BY_ADDRESS | BY_STACK };
	static const int64_t steps[] = { 10 * SECOND, MINUTE, 7 * MINUTE, HOUR, 6 * HOUR, DAY };
	scoped(query_release) struct query query =
		query_of(rig, details[test_random(ARRAY_LEN(details))]);
	int64_t ends[] = { random_time(), random_time() };

	query.needs.keys |= (test_random(2) ? BY_APP : 0) | (test_random(2) ? BY_TIME : 0) |
			    (test_random(12) ? 0 : BY_PID);
	query.step = steps[test_random(ARRAY_LEN(steps))];
	if (test_random(4))
		query.selection.range.since = MIN(ends[0], ends[1]);
	if (test_random(4))
		query.selection.range.until = MAX(ends[0], ends[1]) + 1;
	if (!test_random(4))
		texts_add(&query.selection.apps, "odd");
	if (!test_random(5))
		texts_add(&query.selection.images, "image 1.so");
	if (!test_random(3))
		texts_add(&query.selection.symbols, test_random(2) ? "f1*" : "f48");
	query.needs.call_sites = (query.needs.keys & BY_ADDRESS) && test_random(2);
	struct answer ours = ask(&query);
	struct answer scanned = ask_without_summaries(rig, &query);

	CHECK_EQ(ours.samples, scanned.samples);
	CHECK_EQ(ours.header, scanned.header);
	CHECK_EQ(ours.flat, scanned.flat);
	CHECK_EQ(ours.stacks, scanned.stacks);
}

static void check_random_history(unsigned questions)
{
	CHECK_OK(tree_remove(AT_FDCWD, test_path("db")));
	scoped(rig_close) struct db_rig rig = rig_open();
	unsigned kinds = 0;

	live_for_days(&rig);
	CHECK_OK(upgrade(&rig));
	for (enum db_period_kind of = 0; of < DB_PERIOD_KINDS; of++) {
		CHECK(kinds_made(&rig, of));
		kinds |= kinds_made(&rig, of);
	}
	CHECK_EQ(kinds, (1U << DB_SUMMARY_KINDS) - 1);
	while (questions--)
		check_random_question(&rig);
	CHECK_EQ(count_damage(&rig), 0);
}

TEST(summaries_answer_random_questions_as_a_full_scan_does)
{
	check_random_history(25);
}

SLOW_TEST(summaries_answer_many_more_questions_as_a_full_scan_does)
{
	for (int history = 0; history < 2; history++)
		check_random_history(150);
}

TEST(the_stacks_of_one_slice_are_read_without_the_epochs_rows)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	scoped(query_release) struct query query = query_of(&rig, BY_SYMBOL | BY_STACK);

	rig.is_steady = true;
	rig.slice = 20 * SECOND;
	rig.rows = 4000;
	append_epoch(&rig, 24);
	CHECK_OK(upgrade(&rig));
	query.selection.range.since = RIG_START + 41 * SECOND;
	query.selection.range.until = RIG_START + 59 * SECOND;
	struct answer scanned = ask_without_summaries(&rig, &query);
	scoped(free_pointer) char *callers = eformat(
		"%s/" DB_STACKS, db_epoch_path(rig.writer.store.manifest.epochs.at->number).text);

	CHECK_EQ(unlinkat(rig.writer.store.dir, callers, 0), 0);
	CHECK(scanned.samples > 0);
	CHECK_EQ(ask(&query).stacks, scanned.stacks);
}

/* Three epochs within ten minutes, which are enough for a join. */
static struct db_rig open_busy(unsigned rows)
{
	CHECK_OK(tree_remove(AT_FDCWD, test_path("db")));
	struct db_rig rig = rig_open();

	rig.images = 1;
	rig.rows = rows;
	for (int epoch = 0; epoch < 3; epoch++)
		append_epoch(&rig, 2);
	return rig;
}

static void sweep_faults(bool for_good)
{
	for (unsigned step = 1, struck = true; struck; step++) {
		scoped(rig_close) struct db_rig rig = open_busy(16000);
		scoped(texts_release) struct texts names = { 0 };

		faults_arm(step, for_good);
		error_free(upgrade(&rig));
		struck = faults_disarm();
		CHECK_EQ(count_damage(&rig), 0);
		CHECK(sums_equal(rig_read(rig.path), rig.expected));
		db_writer_close(&rig.writer);
		rig.writer = DB_WRITER_NONE;
		CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
		CHECK_OK(upgrade(&rig));
		CHECK_EQ(rig.writer.store.manifest.epochs.len, 1);
		CHECK(kinds_made(&rig, DB_PERIOD_EPOCH) & 1U << DB_SUMMARY_FUNCTIONS);
		dir_list_sorted(rig.writer.store.dir, DB_SUMMARIES, &names);
		CHECK_EQ(names.len, DB_PERIOD_KINDS);
	}
}

SLOW_TEST(an_upgrade_goes_on_after_any_file_operation_has_failed)
{
	sweep_faults(false);
}

SLOW_TEST(an_upgrade_goes_on_after_a_crash_at_any_file_operation)
{
	sweep_faults(true);
}

TEST(a_join_takes_only_the_epochs_whose_callers_fit)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct db_store *store = &rig.writer.store;
	struct db_rollup job = { 0 };
	uint64_t seen = 0;

	rig.depth = rig.rows = 20000;
	for (int epoch = 0; epoch < 5; epoch++)
		append_epoch(&rig, 1);
	for (unsigned fitting = 1; fitting <= 3; fitting += 2) {
		CHECK(db_plan_join(store, rig.now + HOUR, &seen, &job));
		job.frame_memory = (uint64_t)(fitting * rig.depth + 100) * DB_MEMORY_PER_FRAME;
		CHECK_OK(db_join_end(store, &seen, &job,
				     db_rollup_begin(store, &job) ?: db_rollup_run(&job)));
		CHECK_EQ(store->manifest.epochs.len, 6 - fitting);
	}
	CHECK(!db_plan_join(store, rig.now + HOUR, &seen, &job));
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}

TEST(summaries_keep_within_the_cap_and_go_with_their_epochs)
{
	scoped(rig_close) struct db_rig rig = open_busy(16000);
	struct db_store *store = &rig.writer.store;
	scoped(texts_release) struct texts names = { 0 };
	struct db_period first = db_period_from(DB_PERIOD_EPOCH, store->manifest.epochs.at,
						db_epochs_end(&store->manifest));

	store->quota.cap = db_quota_used(&store->quota);
	CHECK_FAILS(db_summaries_write(&store->quota, &first, UINT64_MAX, NULL), "--max-size");
	store->quota.cap = 0;
	CHECK_OK(upgrade(&rig));
	CHECK(db_quota_used(&store->quota) >= tree_size(store->dir, "."));
	CHECK_OK(db_expire(store, INT64_MAX));
	dir_list_sorted(store->dir, DB_SUMMARIES, &names);
	CHECK_EQ(names.len, 0);
}

TEST(callers_that_do_not_fit_are_pruned_visibly_and_only_for_those_who_prune)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct db_store *store = &rig.writer.store;
	struct query query = query_of(&rig, BY_SYMBOL | BY_STACK);

	rig.is_steady = true;
	rig.rows = 30000;
	rig.depth = 1000;
	for (int epoch = 0; epoch < 4; epoch++)
		append_epoch(&rig, 8);
	struct db_period hour = db_period_from(DB_PERIOD_HOUR, store->manifest.epochs.at,
					       db_epochs_end(&store->manifest));

	CHECK_OK(db_summaries_write(&store->quota, &hour, 2 << 20, NULL));
	struct answer whole = ask(&query);

	query.max_buckets = SIZE_MAX / 2;
	struct answer pruned = ask(&query);

	CHECK(pruned.is_pruned && !whole.is_pruned);
	CHECK_EQ(pruned.flat, whole.flat);
	CHECK_EQ(count_damage(&rig), 0);
}

SLOW_TEST(pruning_by_time_keeps_every_sample_in_its_step_and_image)
{
	scoped(rig_close) struct db_rig rig = rig_open();
	struct query query = query_of(&rig, BY_TIME | BY_IMAGE);

	live_for_days(&rig);
	CHECK_OK(upgrade(&rig));
	query.step = 30 * MINUTE;
	struct answer images = ask(&query);

	query.needs.keys |= BY_SYMBOL | BY_STACK;
	query.max_buckets = 3000;
	struct answer pruned = ask(&query);

	CHECK(pruned.pruned_below && pruned.by_image == images.by_image);
}

TEST(a_function_is_found_among_many_blocks_of_rows)
{
	scoped(rig_close) struct db_rig rig = open_busy(30000);

	CHECK_OK(upgrade(&rig));
	for (int function = 0; function < 50; function += 7) {
		scoped(query_release) struct query query =
			query_of(&rig, BY_SYMBOL | BY_ADDRESS | BY_PID);

		texts_add(&query.selection.symbols, "f%d", function);
		texts_add(&query.selection.symbols, "f%d", function / 3);
		struct answer ours = ask(&query);

		CHECK(ours.samples && ours.flat == ask_without_summaries(&rig, &query).flat);
	}
}

TEST(a_summary_of_other_samples_is_found_and_set_aside)
{
	scoped(rig_close) struct db_rig rig = open_busy(16000);
	struct db_store *store = &rig.writer.store;
	scoped(db_findings_release) struct db_findings findings = { 0 };
	struct db_path paths[3];

	db_each_period(epoch, DB_PERIOD_EPOCH, store->manifest.epochs.at,
		       db_epochs_end(&store->manifest)) {
		CHECK_OK(db_summaries_write(&store->quota, &epoch, UINT64_MAX, NULL));
		paths[epoch.first - store->manifest.epochs.at] = db_period_path(&epoch);
	}
	CHECK_EQ(count_damage(&rig), 0);
	CHECK_EQ(renameat(store->dir, paths[0].text, store->dir, paths[1].text), 0);
	CHECK_EQ(count_damage(&rig), 1);
	db_writer_close(&rig.writer);
	rig.writer = DB_WRITER_NONE;
	CHECK_OK(db_repair(rig.path, &findings));
	CHECK_EQ(count_damage(&rig), 0);
	CHECK(sums_equal(rig_read(rig.path), rig.expected));
}
