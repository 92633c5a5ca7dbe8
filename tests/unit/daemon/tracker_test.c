/* Tests the tracker and the aggregator by replaying records through them. */
#include <linux/perf_event.h>

#include "daemon/track/tracker.h"

#include "daemon/threads/budget.h"
#include "libbase/clock.h"
#include "tests/unit/test.h"

#define HIGH (UINT64_C(1) << 40)

struct replay {
	struct aggregator aggregator;
	struct tracker *tracker;
	int64_t now;
	struct buf rows;
};

static const struct file_lookup *ignore_file(void *context, struct mapped_file *file)
{
	(void)context;
	(void)file;
	return NULL;
}

static const char *no_cgroup(void *context, uint64_t id, uint32_t pid)
{
	(void)context;
	(void)id;
	(void)pid;
	return NULL;
}

static void replay_start(struct replay *r, bool family_only)
{
	static const char *const events[] = { "cpu-clock" };

	aggregator_init(&r->aggregator, events, 1);
	r->tracker = tracker_new(&(struct tracker_config){ .family_only = family_only,
							   .reads_proc = true,
							   .identify = ignore_file,
							   .cgroup_path = no_cgroup },
				 &r->aggregator);
}

static void replay_release(struct replay *r)
{
	budget_set_cap(0);
	tracker_free(r->tracker);
	aggregator_release(&r->aggregator);
	buf_release(&r->rows);
}

static void feed(struct replay *r, struct record record)
{
	record.time = ++r->now;
	record.tid = record.tid ? record.tid : record.pid;
	tracker_feed(r->tracker, &record);
}

static void map(struct replay *r, uint32_t pid, const char *path, uint64_t start, uint64_t end)
{
	feed(r, (struct record){ RECORD_MAP, pid, .text = path, .mapping = { start, end } });
}

static void run(struct replay *r, uint32_t pid, const char *path)
{
	feed(r, (struct record){ RECORD_EXEC, pid, .text = path + 1 });
	map(r, pid, path, 0x1000, 0x2000);
}

static void fork_task(struct replay *r, uint32_t parent, uint32_t pid, uint32_t tid)
{
	feed(r, (struct record){ RECORD_FORK, pid, tid, .parent = { parent, parent } });
}

static void hit_in(struct replay *r, uint32_t pid, uint32_t tid, enum cpu_mode mode, uint64_t ip)
{
	feed(r, (struct record){ RECORD_SAMPLE, pid, tid,
				 .sample = { .ip = ip, .weight = 1, .mode = mode } });
}

static void hit(struct replay *r, uint32_t pid, uint64_t ip)
{
	hit_in(r, pid, pid, MODE_USER, ip);
}

/* Answers the tracker's request for a process, which /proc shows with `path` at HIGH; or with no
 * path, as gone. */
static void show_in_proc(struct replay *r, uint32_t pid, const char *path)
{
	scoped(procfs_process_release) struct procfs_process seen = { .pid = pid,
								      .time = ++r->now };

	if (path) {
		seen.app = estrdup(path);
		vec_add(&seen.threads, { pid, "seen" });
		vec_add(&seen.files, mapped_file_new(path, &(struct mapping){ HIGH, HIGH + 0x1000,
									      .inode = 6 }));
	}
	tracker_adopt(r->tracker, &seen, path);
}

static size_t count_rescans(struct replay *r)
{
	scoped(pids_release) struct pids wanted = { 0 };

	tracker_take_rescans(r->tracker, &wanted);
	return wanted.len;
}

/* Returns "app comm file+offset<caller xSAMPLES;" for each row, in order of arrival. */
static const char *rows(struct replay *r)
{
	for (size_t asked = 1;
	     asked;) { /* /proc shows no process that a test has not answered for */
		scoped(pids_release) struct pids wanted = { 0 };

		tracker_take_rescans(r->tracker, &wanted);
		vec_each(pid, &wanted)
			show_in_proc(r, *pid, NULL);
		asked = wanted.len;
	}
	tracker_settle(r->tracker, r->now);
	struct raw_slice *slice = aggregator_take(&r->aggregator);
	const struct db_tables *tables = &slice->batch.tables;

	r->rows.len = 0;
	vec_each(row, &slice->rows) {
		const struct db_context *context = &tables->contexts.at[row->context];

		buf_printf(&r->rows, "%s %s %s", db_text(tables, context->app),
			   db_text(tables, context->comm), slice->files.at[row->at.file]->path);
		if (row->at.offset != DB_NO_ADDRESS)
			buf_printf(&r->rows, "+%" PRIx64, row->at.offset);
		for (uint32_t at = row->at.caller; at; at = slice->frames.at[at - 1].caller)
			buf_printf(&r->rows, "<%" PRIx64, slice->frames.at[at - 1].offset);
		buf_printf(&r->rows, " x%" PRIu64 ";", row->samples);
	}
	raw_slice_free(slice);
	return buf_text(&r->rows);
}

#define REPLAY(family_only)                                  \
	scoped(replay_release) struct replay replay = { 0 }; \
	struct replay *r = &replay;                          \
	replay_start(r, family_only)

TEST(a_child_has_its_parents_mappings_until_it_calls_exec)
{
	REPLAY(false);
	run(r, 1, "/sh");
	fork_task(r, 1, 2, 2);
	hit(r, 2, 0x1010);
	run(r, 2, "/cc");
	hit(r, 2, 0x1010);
	hit(r, 1, 0x1020);
	hit(r, 1, 0x1020);
	assert_string_equal(rows(r), "/sh sh /sh+10 x1;/cc cc /cc+10 x1;/sh sh /sh+20 x2;");
}

TEST(a_library_takes_over_only_the_addresses_that_it_covers)
{
	REPLAY(false);
	run(r, 1, "/p");
	map(r, 1, "/a", 0x5000, 0x9000);
	hit(r, 1, 0x6010);
	map(r, 1, "/b (deleted)", 0x6000, 0x7000);
	hit(r, 1, 0x6010);
	hit(r, 1, 0x5fff);
	hit(r, 1, 0x7000);
	hit(r, 1, 0x9000);
	assert_string_equal(
		rows(r),
		"/p p /a+1010 x1;/p p /b+10 x1;/p p /a+fff x1;/p p /a+2000 x1;/p p [unknown] x1;");
}

TEST(samples_inside_exec_and_exit_belong_to_the_program)
{
	REPLAY(false);
	feed(r, (struct record){ RECORD_EXEC, 1, .text = "p" });
	hit_in(r, 1, 1, MODE_KERNEL, 0xa);
	map(r, 1, "/p", 0x1000, 0x2000);
	map(r, 1, "/ld.so", 0x5000, 0x6000);
	feed(r, (struct record){ RECORD_EXIT, 1 });
	hit_in(r, 1, 1, MODE_KERNEL, 0xa);
	assert_string_equal(rows(r), "/p p [kernel]+a x2;");
}

TEST(threads_outlive_their_leader_and_may_call_exec)
{
	REPLAY(false);
	run(r, 1, "/p");
	fork_task(r, 1, 1, 2);
	feed(r, (struct record){ RECORD_COMM, 1, 2, .text = "worker" });
	feed(r, (struct record){ RECORD_EXIT, 1, 1 });
	r->now += MINUTE;
	run(r, 9, "/reaps-the-dead");
	hit_in(r, 1, 2, MODE_USER, 0x1001);
	run(r, 1, "/q");
	hit(r, 1, 0x1001);
	assert_string_equal(rows(r), "/p worker /p+1 x1;/q q /q+1 x1;");
}

TEST(only_the_family_counts_even_when_a_stranger_takes_a_pid)
{
	REPLAY(true);
	tracker_expect(r->tracker, 1);
	hit_in(r, 1, 1, MODE_KERNEL, 0xa); /* still the recorder's own fork */
	run(r, 1, "/ours");
	run(r, 7, "/theirs");
	fork_task(r, 1, 2, 2);
	hit(r, 2, 0x1001);
	hit(r, 7, 0x1001);
	feed(r, (struct record){ RECORD_EXIT, 2 });
	fork_task(r, 7, 2, 2);
	hit(r, 2, 0x1002);
	assert_string_equal(rows(r), "/ours ours /ours+1 x1;");
}

TEST(the_idle_task_is_the_kernels_swapper)
{
	REPLAY(false);
	hit_in(r, 0, 0, MODE_KERNEL, 0xa);
	assert_string_equal(rows(r), "[kernel] swapper [kernel]+a x1;");
}

TEST(after_lost_records_a_doubtful_address_has_no_name)
{
	REPLAY(false);
	scoped(procfs_process_release) struct procfs_process now = { .pid = 1,
								     .time = 1000,
								     .app = estrdup("/new") };
	scoped(pids_release) struct pids needs_rescan = { 0 };

	run(r, 1, "/old");
	vec_add(&now.threads, { 1, "new" });
	vec_add(&now.files,
		mapped_file_new("/new", &(struct mapping){ 0x1000, 0x2000, .inode = 5 }));
	vec_add(&now.files,
		mapped_file_new("/lib", &(struct mapping){ HIGH, HIGH + 0x1000, .inode = 6 }));
	tracker_distrust(r->tracker, 1, r->now);
	CHECK(count_rescans(r) == 1);
	tracker_adopt(r->tracker, &now, true);
	hit(r, 1, 0x1001); /* both programs map that address */
	hit(r, 1, HIGH + 1);
	r->now = 1000;
	hit(r, 1, 0x1001);
	tracker_take_rescans(r->tracker, &needs_rescan);
	CHECK(needs_rescan.len == 1 && needs_rescan.at[0] == 1);
	show_in_proc(r, 1, NULL);
	assert_string_equal(rows(r),
			    "/new new [unknown] x1;/new new /lib+1 x1;/new new /new+1 x1;");
}

TEST(records_wait_for_proc_in_order_and_hold_up_no_other_process)
{
	REPLAY(false);
	run(r, 1, "/free");
	tracker_distrust(r->tracker, 2, r->now);
	hit(r, 2, HIGH + 1);
	fork_task(r, 2, 3, 3);
	map(r, 2, "/later", HIGH, HIGH + 0x1000);
	hit(r, 2, HIGH + 2);
	hit(r, 3, HIGH + 3);
	hit(r, 1, 0x1004);
	CHECK(r->aggregator.open->rows.len == 1 && r->aggregator.open->waiting == 5);
	show_in_proc(r, 2, "/held");
	CHECK(!r->aggregator.open->waiting);
	assert_string_equal(
		rows(r),
		"/free free /free+4 x1;/held seen /held+1 x1;/held seen /later+2 x1;/held seen /held+3 x1;");
}

TEST(a_held_sample_counts_in_the_slice_in_which_it_was_taken)
{
	REPLAY(false);
	hit(r, 1, HIGH + 1);
	struct raw_slice *closed = aggregator_take(&r->aggregator);

	CHECK(closed->waiting == 1 && count_rescans(r) == 1);
	show_in_proc(r, 1, "/p");
	CHECK(!closed->waiting && closed->rows.len == 1 && streq(closed->files.at[0]->path, "/p"));
	raw_slice_free(closed);
	assert_string_equal(rows(r), "");
}

TEST(a_process_that_proc_never_shows_costs_its_names_and_gets_no_wrong_one)
{
	REPLAY(false);
	run(r, 1, "/p");
	tracker_distrust(r->tracker, 1, r->now);
	hit(r, 1, 0x1001);
	CHECK(tracker_retry(r->tracker, SECOND) == BACKLOG_URGENT);
	CHECK(tracker_retry(r->tracker, MINUTE) == BACKLOG_NONE);
	assert_string_equal(rows(r), "/p p [unknown] x1;");
}

TEST(a_second_loss_undoes_the_mappings_that_came_between)
{
	REPLAY(false);
	tracker_distrust(r->tracker, 1, r->now);
	map(r, 1, "/replaced-unseen", HIGH, HIGH + 0x1000);
	tracker_distrust(r->tracker, 1, r->now);
	CHECK(count_rescans(r) == 1);
	show_in_proc(r, 1, "/p");
	hit(r, 1, HIGH + 1);
	CHECK(count_rescans(r) == 0);
	assert_string_equal(rows(r), "/p seen /p+1 x1;");
}

TEST(a_process_that_only_maps_is_not_followed_until_it_is_sampled)
{
	REPLAY(false);
	size_t before = address_spaces_memory();

	run(r, 1, "/p");
	for (uint64_t page = 0; page < 10000; page++, r->now += MILLISECOND)
		map(r, 1, "/library", HIGH + page * 0x1000, HIGH + (page + 1) * 0x1000);
	tracker_distrust(r->tracker, 1, r->now);
	CHECK(address_spaces_memory() == before && count_rescans(r) == 0);
	hit(r, 1, HIGH + 1);
	CHECK(count_rescans(r) == 1);
	show_in_proc(r, 1, "/p");
	assert_string_equal(rows(r), "/p seen /p+1 x1;");
}

TEST(callers_are_call_sites_and_end_at_the_first_stray_address)
{
	REPLAY(false);
	const uint64_t chain[] = { (uint64_t)PERF_CONTEXT_KERNEL,
				   0xa0,
				   0xb0,
				   (uint64_t)PERF_CONTEXT_USER,
				   0x1010,
				   0x1020,
				   0xbad0,
				   0x1030 };

	run(r, 1, "/p");
	feed(r, (struct record){ RECORD_SAMPLE, 1,
				 .sample = { .ip = 0xa0,
					     .mode = MODE_KERNEL,
					     .stack = STACK_CHAINED,
					     .chain = cursor_over(chain, sizeof(chain)) } });
	assert_string_equal(rows(r), "/p p [kernel]+a0<af<10<1f<ffffffffffffffff x1;");
}

TEST(a_flood_of_contexts_sheds_detail_but_no_sample)
{
	REPLAY(false);
	const uint32_t count = 3 * CONTEXTS_WITH_PIDS;
	uint64_t samples = 0;

	for (uint32_t pid = 1; pid <= count; pid++) {
		scoped(free_pointer) char *path = eformat("/%u", pid);

		run(r, pid, path);
		hit(r, pid, 0x1000);
	}
	struct raw_slice *slice = aggregator_take(&r->aggregator);
	const uint64_t *counters = slice->batch.tables.slices.at->counters;

	vec_each(row, &slice->rows)
		samples += row->samples;
	CHECK_EQ(samples, count);
	CHECK_EQ(slice->batch.tables.contexts.len, 2 * CONTEXTS_WITH_PIDS + 1);
	CHECK(counters[DB_SHED_PIDS] == CONTEXTS_WITH_PIDS &&
	      counters[DB_SHED_CONTEXTS] == CONTEXTS_WITH_PIDS);
	raw_slice_free(slice);
}

TEST(ended_processes_are_forgotten)
{
	REPLAY(false);
	scoped(pids_release) struct pids known = { 0 };

	run(r, 1, "/sh");
	for (uint32_t pid = 2; pid < 20000; pid++) {
		fork_task(r, 1, pid, pid);
		run(r, pid, "/true");
		feed(r, (struct record){ RECORD_EXIT, pid });
		r->now += 10 * MILLISECOND;
	}
	tracker_list_pids(r->tracker, &known);
	CHECK(known.len > 0 && known.len < 500);
}

TEST(a_space_agrees_with_a_map_of_its_pages)
{
	scoped(address_space_release) struct address_space space = { 0 };
	uint64_t model[64] = { 0 };

	for (uint64_t inode = 1; inode < 3000; inode++) {
		uint64_t start = test_random(60);
		struct mapping mapping = { start, start + 1 + test_random(MIN(12, 63 - start)),
					   .inode = inode };

		address_space_map(&space, (struct region){ mapping.start, mapping.end, 0,
							   mapped_file_new("/f", &mapping) });
		for (uint64_t page = 0; page < ARRAY_LEN(model); page++) {
			const struct region *region = address_space_find(&space, page);

			model[page] =
				page >= mapping.start && page < mapping.end ? inode : model[page];
			CHECK_EQ(region ? region->file->mapping.inode : 0, model[page]);
		}
	}
}

#define PIDS 12
#define PAGES 16
#define PAGE 0x1000

/* The model of a process. A zeroed struct means that there is no process. */
struct modelled {
	unsigned app, threads;
	struct {
		unsigned file;
		uint64_t offset;
	} pages[PAGES];
};

static void model_map(struct replay *r, struct modelled *process, uint32_t pid, unsigned file)
{
	scoped(free_pointer) char *path = eformat("/f%u", file);
	uint64_t first = 1 + test_random(PAGES - 1);
	uint64_t end = first + 1 + test_random(PAGES - first);

	map(r, pid, path, first * PAGE, end * PAGE);
	for (uint64_t page = first; page < end; page++) {
		process->pages[page].file = file;
		process->pages[page].offset = (page - first) * PAGE;
	}
}

/* Thread N of a process has the tid 100 * N + pid. */
static void model_hit(struct replay *r, const struct modelled *process, uint32_t pid)
{
	scoped(buf_release) struct buf expected = { 0 };
	uint64_t page = test_random(PAGES);

	hit_in(r, pid, 100 * (uint32_t)test_random(process->threads) + pid, MODE_USER,
	       page * PAGE + 8);
	buf_printf(&expected, "/f%u f%u ", process->app, process->app);
	if (process->pages[page].file)
		buf_printf(&expected, "/f%u+%" PRIx64 " x1;", process->pages[page].file,
			   process->pages[page].offset + 8);
	else
		buf_puts(&expected, "[unknown] x1;");
	assert_string_equal(rows(r), buf_text(&expected));
}

TEST(random_lives_of_processes_agree_with_a_model)
{
	struct modelled model[PIDS + 1] = { 0 };
	unsigned files = 0;

	REPLAY(false);
	for (int step = 0; step < 60000; step++) {
		uint32_t pid = 1 + (uint32_t)test_random(PIDS);
		uint32_t parent = 1 + (uint32_t)test_random(PIDS);
		struct modelled *process = &model[pid];
		uint64_t choice = test_random(12);

		r->now += test_random(20) ? 0 : SECOND; /* lets exited processes be reaped */
		if (!process->threads && model[parent].threads) {
			fork_task(r, parent, pid, pid);
			*process = model[parent];
			process->threads = 1;
		} else if (!process->threads || choice == 0) {
			scoped(free_pointer) char *name = eformat("f%u", ++files);

			feed(r, (struct record){ RECORD_EXEC, pid, .text = name });
			*process = (struct modelled){ .app = files, .threads = 1 };
			model_map(r, process, pid, files);
		} else if (choice <= 2) {
			model_map(r, process, pid, ++files);
		} else if (choice == 3) {
			fork_task(r, pid, pid, 100 * process->threads++ + pid);
		} else if (choice <= 5) {
			feed(r,
			     (struct record){ RECORD_EXIT, pid, 100 * --process->threads + pid });
		} else {
			model_hit(r, process, pid);
		}
	}
}

TEST(past_their_share_of_memory_the_largest_address_space_is_read_again)
{
	REPLAY(false);
	budget_set_cap(16 << 20);
	size_t limit = budget_limit(BUDGET_MAPPINGS);

	run(r, 1, "/small");
	run(r, 2, "/large");
	for (uint64_t at = HIGH; at < HIGH + 60000 * UINT64_C(0x1000); at += 0x1000) {
		map(r, 2, "/library", at, at + 0x1000);
		CHECK(address_spaces_memory() <= limit + limit / 4);
	}
	CHECK(tracker_has_dropped_mappings(r->tracker));
	hit(r, 1, 0x1010);
	CHECK(count_rescans(r) == 0);
	hit(r, 2, HIGH + 1);
	CHECK(count_rescans(r) == 1);
	show_in_proc(r, 2, "/large");
	assert_string_equal(rows(r), "/small small /small+10 x1;/large seen /large+1 x1;");
}

TEST(idle_processes_lose_their_mappings_before_a_larger_one_that_runs)
{
	REPLAY(false);
	budget_set_cap(16 << 20);
	for (uint32_t pid = 1; pid < 30; pid++) {
		run(r, pid, "/p");
		for (uint64_t page = 0; page < (pid == 1 ? 8000 : 2000); page++)
			map(r, pid, "/library", HIGH + page * 0x1000, HIGH + (page + 1) * 0x1000);
		hit(r, 1, 0x1010);
	}
	CHECK(tracker_has_dropped_mappings(r->tracker));
	assert_string_equal(rows(r), "/p p /p+10 x29;");
}
