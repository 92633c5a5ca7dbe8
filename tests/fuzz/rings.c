/* The fuzz target for the records in the kernel's rings. */
#include "daemon/unwind/sampled.h"
#include "daemon/usage/kills.h"
#include "events/record/decode.h"
#include "events/sampler/merge.h"
#include "tests/fuzz/fuzz.h"

#define RING_SIZE 16384

static void touch_bytes(struct cursor bytes)
{
	static volatile uint8_t sum;

	while (cursor_left(&bytes))
		sum += cursor_byte(&bytes);
}

/* Reads everything that a record points to, so that the sanitizer catches stray pointers. */
static void touch_record(void *context, const struct record *record)
{
	struct user_stack stack;

	(void)context;
	fuzz_touch(record->text);
	if (record->kind != RECORD_SAMPLE)
		return;
	touch_bytes(record->sample.chain);
	touch_bytes(record->sample.registers);
	touch_bytes(record->sample.copy);
	user_stack_of(&record->sample, &stack);
}

static int64_t on_gap(void *context)
{
	(void)context;
	return 0;
}

/* Decodes the record from an allocation of exactly its size, to expose overreads. */
static void decode_alone(struct cursor bytes, uint64_t sample_type)
{
	scoped(free_pointer) void *copy = erealloc(NULL, MAX(bytes.len, 1), 1);
	struct record record;

	if (record_decode(memcpy(copy, bytes.data, bytes.len), bytes.len, sample_type, &record))
		touch_record(NULL, &record);
}

/* The kernel guarantees that a record's size is correct and a multiple of 8. */
static void write_record(struct ring *ring, struct cursor bytes)
{
	uint16_t size = (uint16_t)(bytes.len / 8 * 8);
	uint8_t *data = (uint8_t *)ring->data;
	uint64_t head = ring->control->data_head;

	if (!size || ring_is_full(ring, size))
		return;
	for (size_t i = 0; i < size; i++)
		data[(head + i) % ring->size] = bytes.data[i];
	memcpy(data + head % ring->size + offsetof(struct perf_event_header, size), &size,
	       sizeof(size));
	ring->control->data_head += size;
}

/* The input is the sample type of the samples and that of the mapping records, as le32. Then come
 * records, each after a byte that chooses its ring and two with its length. */
void fuzz_rings(struct cursor input)
{
	scoped(merge_release) struct merge merge = { 0 };
	const struct record_sink sink = { NULL, touch_record, on_gap, NULL };
	struct perf_event_mmap_page controls[3] = { 0 };
	uint64_t types[2];
	struct stream streams[3];

	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		types[i] = cursor_le32(&input);
	for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
		/* Start near the end of each ring, so that records wrap. */
		controls[i].data_head = controls[i].data_tail = RING_SIZE - 64;
		streams[i] = (struct stream){ .ring = { &controls[i], ecalloc(1, RING_SIZE),
							RING_SIZE, .tail = RING_SIZE - 64 },
					      .sample_type = types[i == 2],
					      .has_samples = i < 2,
					      .has_returns = i == 2 && (types[1] & PERF_SAMPLE_RAW),
					      .lends = i == 0,
					      .borrows = i == 1 };
	}
	while (cursor_left(&input)) {
		size_t choice = cursor_byte(&input);
		size_t len = cursor_fixed(&input, 2, false);
		struct cursor bytes = cursor_part(&input, MIN(len, cursor_left(&input)));

		if (choice >= ARRAY_LEN(streams)) {
			merge_drain(&merge, streams, ARRAY_LEN(streams), (int64_t)choice, &sink);
			continue;
		}
		decode_alone(bytes, streams[choice].sample_type);
		write_record(&streams[choice].ring, bytes);
	}
	merge_drain(&merge, streams, ARRAY_LEN(streams), INT64_MAX, &sink);
	for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
		free((void *)streams[i].ring.data);
		buf_release(&streams[i].ring.wrapped);
	}
}

/* Any process can get text of its choice into the kernel's log. */
void fuzz_kills(struct cursor input)
{
	scoped(free_pointer) char *log = fuzz_text(input);
	scoped(pids_release) struct pids victims = { 0 };

	kills_parse(log, 3, &victims);
	if (victims.len > 3)
		abort();
}
