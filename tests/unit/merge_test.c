/* Tests the merging of rings by time, on rings that are filled as the kernel would fill them. */
#include "events/sampler/merge.h"

#include "events/record/decode.h"
#include "tests/unit/test.h"

#define RING_SIZE 8192
#define SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct rig {
	struct stream streams[4]; /* samples on two CPUs, then their mapping records */
	struct perf_event_mmap_page controls[4];
	uint8_t data[4][RING_SIZE];
	struct merge merge;
	struct buf seen;
	int64_t resync_time;
};

static struct rig *rig_new(void)
{
	struct rig *rig = ecalloc(1, sizeof(*rig));

	for (size_t i = 0; i < 4; i++)
		rig->streams[i] = (struct stream){
			.ring = { .control = &rig->controls[i],
				  .data = rig->data[i],
				  .size = RING_SIZE },
			.sample_type = SAMPLE_TYPE,
			.has_samples = i < 2,
		};
	return rig;
}

static void rig_free(struct rig **rig)
{
	for (size_t i = 0; i < 4; i++)
		buf_release(&(*rig)->streams[i].ring.wrapped);
	merge_release(&(*rig)->merge);
	buf_release(&(*rig)->seen);
	free(*rig);
}

static void emit(struct rig *rig, size_t ring, uint32_t type, const uint64_t *body, size_t words,
		 int64_t time)
{
	scoped(buf_release) struct buf bytes = { 0 };
	const uint64_t trailer[] = { 0, (uint64_t)time };
	struct perf_event_header header = { .type = type, .size = (uint16_t)(24 + 8 * words) };

	buf_put(&bytes, &header, sizeof(header));
	buf_put(&bytes, body, 8 * words);
	buf_put(&bytes, trailer, sizeof(trailer));
	for (size_t i = 0; i < bytes.len; i++)
		rig->data[ring][rig->controls[ring].data_head++ % RING_SIZE] = bytes.data[i];
}

static void emit_sample(struct rig *rig, size_t cpu, int64_t time)
{
	emit(rig, cpu, PERF_RECORD_SAMPLE, NULL, 0, time);
}

static void emit_fork(struct rig *rig, size_t cpu, int64_t time)
{
	emit(rig, 2 + cpu, PERF_RECORD_FORK, (const uint64_t[3]){ 0 }, 3, time);
}

static void on_record(void *context, const struct record *record)
{
	if (record->kind == RECORD_LOST)
		return;
	buf_printf(&((struct rig *)context)->seen, "%c%" PRId64 " ",
		   record->kind == RECORD_SAMPLE ? 's' : 'f', record->time);
}

static int64_t on_gap(void *context)
{
	struct rig *rig = context;

	buf_puts(&rig->seen, "gap ");
	return rig->resync_time;
}

static const char *drain(struct rig *rig, int64_t horizon)
{
	rig->seen.len = 0;
	merge_drain(&rig->merge, rig->streams, 4, horizon,
		    &(struct record_sink){ rig, on_record, on_gap });
	return buf_text(&rig->seen);
}

TEST(no_sample_overtakes_a_record_of_another_cpu)
{
	scoped(rig_free) struct rig *rig = rig_new();

	emit_sample(rig, 0, 10);
	emit_sample(rig, 0, 30);
	emit_sample(rig, 0, 70);
	emit_sample(rig, 1, 50);
	emit_fork(rig, 0, 40);
	emit_fork(rig, 1, 20);
	emit_fork(rig, 1, 60);
	assert_string_equal(drain(rig, 55), "s10 f20 s30 f40 s50 ");
	assert_string_equal(drain(rig, 100), "f60 s70 ");
	assert_string_equal(drain(rig, 200), "");
}

TEST(records_that_wrap_around_the_ring_arrive_whole)
{
	scoped(rig_free) struct rig *rig = rig_new();

	for (int64_t time = 2; time < 4000; time += 2) {
		scoped(free_pointer) char *expected =
			eformat("f%" PRId64 " s%" PRId64 " ", time - 1, time);

		emit_fork(rig, 0, time - 1);
		emit_sample(rig, 1, time);
		assert_string_equal(drain(rig, time), expected);
	}
	CHECK_EQ(rig->controls[1].data_tail, rig->controls[1].data_head);
}

TEST(lost_mapping_records_cause_one_resync_at_their_place_in_time)
{
	scoped(rig_free) struct rig *rig = rig_new();

	rig->resync_time = 60;
	emit_fork(rig, 0, 10);
	emit(rig, 2, PERF_RECORD_LOST, (const uint64_t[]){ 0, 7 }, 2, 50);
	emit_fork(rig, 0, 50);
	emit_fork(rig, 1, 70);
	emit_sample(rig, 0, 5);
	emit_sample(rig, 0, 20);
	assert_string_equal(drain(rig, 100), "s5 f10 gap s20 f70 ");
	CHECK_EQ(rig->streams[2].lost, 7);
}

TEST(a_full_ring_is_a_gap_before_the_kernel_says_so)
{
	scoped(rig_free) struct rig *rig = rig_new();

	for (int64_t time = 1; time <= RING_SIZE / 48; time++)
		emit_fork(rig, 0, time);
	CHECK(strstr(drain(rig, 1000), "gap"));
	emit(rig, 2, PERF_RECORD_LOST, (const uint64_t[]){ 0, 3 }, 2, 2000);
	emit_fork(rig, 0, 2000);
	assert_string_equal(drain(rig, 3000), "f2000 ");
}

TEST(a_call_chain_longer_than_its_record_is_refused)
{
	const uint64_t bytes[] = { PERF_RECORD_SAMPLE | UINT64_C(24) << 48, UINT64_C(1) << 61, 0 };
	struct record record;

	CHECK(!record_decode(bytes, sizeof(bytes), PERF_SAMPLE_CALLCHAIN, &record));
}

static void emit_packets(struct rig *rig, uint8_t *area, const char *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		area[rig->controls->aux_head++ % rig->streams->spe.size] = (uint8_t)bytes[i];
}

TEST(spe_records_take_their_places_by_their_own_times)
{
	scoped(rig_free) struct rig *rig = rig_new();
	char record[] = "\xb0\x00\x10\0\0\0\0\0\x80\0\0\x71?\0\0\0\0\0\0";
	uint8_t area[64];

	rig->streams->spe =
		(struct spe_area){ area, sizeof(area), { .multiplier = 10, .zero = 5 } };
	for (char samples = 1; samples <= 3; samples++) {
		record[12] = samples;
		emit_packets(rig, area, record, sizeof(record));
	}
	emit_fork(rig, 1, 20);
	assert_string_equal(drain(rig, 30), "s15 f20 s25 ");
	CHECK_EQ(rig->controls->aux_tail, 3 * sizeof(record));
	/* The next record wraps around the end of the AUX area, and only half of it is there at
	 * first. */
	record[12] = 4;
	emit_packets(rig, area, record, 10);
	assert_string_equal(drain(rig, 50), "s35 ");
	emit_packets(rig, area, record + 10, sizeof(record) - 10);
	emit(rig, 0, PERF_RECORD_AUX, (const uint64_t[]){ 0, 0, PERF_AUX_FLAG_TRUNCATED }, 3, 46);
	emit_packets(rig, area, record, 9);
	record[12] = 5;
	emit_packets(rig, area, record, sizeof(record));
	assert_string_equal(drain(rig, 60), "s45 s55 ");
	CHECK(rig->streams->lost == 1 && rig->streams->throttled == 1);
	buf_release(&rig->streams->spe.taken);
}
