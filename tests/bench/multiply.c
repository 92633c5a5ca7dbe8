/* Linked into everprofd to simulate a large machine. What the kernel writes into the last CPU's
 * rings is replayed into the rings of 256 CPUs, each with its own processes. See
 * doc/performance.md. */
#include <stdio.h>
#include <unistd.h>

#include "events/sampler/sampler.h"
#include "events/sampler/walker.h"
#include "libbase/clock.h"

#define CPUS 256
#define PID_STEP (UINT32_C(1) << 22) /* no real process has such a pid */
#define STAGGER 39000		     /* ns, so that the CPUs do not act in step */

static VEC(struct stream) copies;
static const struct walker *walker;
static int64_t kernels_part;
static uint64_t dropped;

static void add_to(uint8_t *at, uint64_t value, size_t size)
{
	uint64_t field = 0;

	memcpy(&field, at, size);
	field += field ? value : 0;
	memcpy(at, &field, size);
}

/* Rewrites a record as if it came from `cpu`. Returns false for a record that occurs only once on a
 * machine. */
static bool disguise(struct buf *record, uint32_t cpu)
{
	struct perf_event_header header;
	uint8_t *pids = record->data + sizeof(header);
	uint8_t *time = record->data + record->len - sizeof(uint64_t);
	size_t count = 2;

	memcpy(&header, record->data, sizeof(header));
	if (header.type == PERF_RECORD_SAMPLE) {
		pids += sizeof(uint64_t);
		time = pids + sizeof(uint64_t);
	} else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
		count = 4;
	} else if (header.type != PERF_RECORD_MMAP2 && header.type != PERF_RECORD_COMM) {
		return !cpu;
	}
	for (size_t i = 0; i < count; i++)
		add_to(pids + i * sizeof(uint32_t), (uint64_t)cpu * PID_STEP, sizeof(uint32_t));
	add_to(time, 0 - (uint64_t)cpu * STAGGER, sizeof(uint64_t));
	return true;
}

static void write_record(struct stream *stream, const struct buf *record)
{
	struct ring *ring = &stream->ring;
	size_t at = ring->control->data_head % ring->size;
	size_t first = MIN(record->len, ring->size - at);

	if (ring_is_full(ring, record->len)) {
		dropped++;
		return;
	}
	memcpy((uint8_t *)ring->data + at, record->data, first);
	memcpy((uint8_t *)ring->data, record->data + first, record->len - first);
	ring->control->data_head += record->len;
}

static void tell_kernels_part(void)
{
	FILE *file = fopen(getenv("MULTIPLY_RESULT") ?: "/dev/null", "we");

	if (file) {
		fprintf(file, "%f %" PRIu64 "\n", (double)kernels_part / SECOND, dropped);
		fclose(file);
	}
}

static void make_copies(const struct stream *last, size_t count)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		for (size_t i = 0; i < count; i++) {
			struct stream *copy = vec_add(&copies, last[i]);

			copy->cpu = cpu;
			copy->ring =
				(struct ring){ .control = ecalloc(1, sizeof(*copy->ring.control)),
					       .data = ecalloc(1, last[i].ring.size),
					       .size = last[i].ring.size };
			/* Touch the pages, because the kernel's rings are resident from the
			 * start. */
			explicit_bzero((void *)copy->ring.data, copy->ring.size);
		}
	}
	atexit(tell_kernels_part);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(merge_drain) __real_merge_drain, __wrap_merge_drain;
__typeof__(sampler_open) __real_sampler_open, __wrap_sampler_open;
__typeof__(sampler_memory) __real_sampler_memory, __wrap_sampler_memory;

/* The real rings get the sizes that they would have on the large machine. */
struct error *__wrap_sampler_open(const struct sampler_config *config, struct texts *notes,
				  struct sampler **out)
{
	struct sampler_config scaled = *config;

	walker = config->walker;
	scaled.ring_memory = config->ring_memory / CPUS * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	return __real_sampler_open(&scaled, notes, out);
}

size_t __wrap_sampler_memory(const struct sampler *sampler)
{
	size_t shared = walker ? walker_memory(walker) : 0;
	size_t each = (__real_sampler_memory(sampler) - shared) / sampler_cpu_count(sampler);

	return shared + (each + (walker ? WALKER_RING_FOR_EACH_CPU : 0)) * CPUS;
}

void __wrap_merge_drain(struct merge *merge, struct stream *streams, size_t count, int64_t horizon,
			const struct record_sink *sink)
{
	int64_t begun = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	scoped(buf_release) struct buf record = { 0 };
	size_t first = count - 1;

	while (first && streams[first - 1].cpu == streams[first].cpu)
		first--;
	if (!copies.len)
		make_copies(streams + first, count - first);
	for (size_t i = 0; i < count; i++) {
		struct ring *ring = &streams[i].ring;

		ring_begin(ring);
		for (struct cursor bytes = ring_peek(ring); bytes.len; bytes = ring_peek(ring)) {
			record.len = 0;
			buf_put(&record, bytes.data, bytes.len);
			for (uint32_t cpu = 0; i >= first && cpu < CPUS; cpu++) {
				if (disguise(&record, cpu))
					write_record(&copies.at[cpu * (count - first) + i - first],
						     &record);
				/* disguise() changes only the start and the end of a record. */
				memcpy(record.data, bytes.data, MIN(bytes.len, 32));
				memcpy(record.data + bytes.len - 8, bytes.data + bytes.len - 8, 8);
			}
			ring_skip(ring, bytes.len);
		}
		ring_end(ring);
	}
	kernels_part += clock_ns(CLOCK_THREAD_CPUTIME_ID) - begun;
	__real_merge_drain(merge, copies.at, copies.len, horizon - (int64_t)CPUS * STAGGER, sink);
}
/* NOLINTEND(bugprone-reserved-identifier) */
