#include "events/record/decode.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "events/record/payload.h"

/* Not all kernels' headers have these. */
#define BRANCHES_HAVE_INDEX (1 << 17)
#define BRANCHES_HAVE_COUNTERS (1 << 19)
#define SAMPLE_WEIGHT_STRUCT (1 << 24)
#define MAP_HAS_BUILD_ID (1 << 14)

#define LONGEST_BUILD_ID 20
#define LATEST (UINT64_C(1) << 62)
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
/* Our own events never ask for these. */
#define FOREIGN_FIELDS                                                                        \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_READ | \
	 PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR |         \
	 PERF_SAMPLE_PHYS_ADDR)

static struct cursor take_array(struct perf_bytes *in, uint64_t count, uint64_t size)
{
	return cursor_part(&in->c, MIN(count, UINT32_MAX) * size);
}

static void take_task(struct perf_bytes *in, struct record *out)
{
	out->pid = perf_u32(in);
	out->tid = perf_u32(in);
}

/* Returns whether the record has a time. */
static bool take_task_and_time(struct perf_bytes *in, uint64_t type, struct record *out)
{
	if (type & PERF_SAMPLE_TID)
		take_task(in, out);
	else
		out->pid = out->tid = NO_PID;
	uint64_t time = perf_field(in, type & PERF_SAMPLE_TIME);
	bool has_time = (type & PERF_SAMPLE_TIME) && time < LATEST;

	out->time = has_time ? (int64_t)time : 0;
	return has_time;
}

static uint32_t take_cpu(struct perf_bytes *in, uint64_t type)
{
	perf_field(in, type & PERF_SAMPLE_ID);
	perf_field(in, type & PERF_SAMPLE_STREAM_ID);
	if (!(type & PERF_SAMPLE_CPU))
		return NO_CPU;
	uint32_t cpu = perf_u32(in);

	cursor_take(&in->c, 4);
	return cpu;
}

static struct cursor take_readings(struct perf_bytes *in, uint64_t format)
{
	struct perf_bytes ahead = *in;
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t count = is_group ? perf_u64(&ahead) : 1;
	size_t once =
		perf_fields_size(format & (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
					   PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t each =
		sizeof(uint64_t) + perf_fields_size(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

	return cursor_part(&in->c, once + MIN(count, UINT32_MAX) * each);
}

static struct cursor take_branches(struct perf_bytes *in, uint64_t type)
{
	uint64_t count = perf_u64(in);

	perf_field(in, type & BRANCHES_HAVE_INDEX);
	struct cursor branches = take_array(in, count, 3 * sizeof(uint64_t));

	take_array(in, count, type & BRANCHES_HAVE_COUNTERS ? sizeof(uint64_t) : 0);
	return branches;
}

static void take_stack(struct perf_bytes *in, struct sample *sample)
{
	sample->copy = cursor_part(&in->c, perf_u64(in));
	uint64_t filled = perf_field(in, sample->copy.len);

	sample->copy.len = MIN(sample->copy.len, filled);
	sample->stack = STACK_COPIED;
}

static void decode_sample(const struct record_layout *layout, struct perf_bytes *in,
			  struct record *out, struct record_extras *extras)
{
	struct sample *sample = &out->sample;
	uint64_t type = layout->sample_type;
	unsigned mode = extras->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	out->kind = RECORD_SAMPLE;
	sample->mode = mode == PERF_RECORD_MISC_USER	 ? MODE_USER
		       : mode == PERF_RECORD_MISC_KERNEL ? MODE_KERNEL
							 : MODE_OTHER;
	perf_field(in, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = perf_field(in, type & PERF_SAMPLE_IP);
	extras->has_time = take_task_and_time(in, type, out);
	sample->data = perf_field(in, type & PERF_SAMPLE_ADDR);
	sample->cpu = take_cpu(in, type);
	sample->weight = perf_field(in, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		extras->readings = take_readings(in, layout->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->chain = take_array(in, perf_u64(in), sizeof(uint64_t));
		sample->stack = STACK_CHAINED;
	}
	if (type & PERF_SAMPLE_RAW)
		extras->raw = cursor_part(&in->c, perf_u32(in));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		extras->branches = take_branches(in, layout->branch_type);
	if (type & PERF_SAMPLE_REGS_USER) {
		sample->abi = (uint32_t)perf_u64(in);
		sample->registers = take_array(
			in,
			sample->abi ? (uint64_t)__builtin_popcountll(layout->user_registers) : 0,
			sizeof(uint64_t));
	}
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(in, sample);
	sample->latency =
		(uint32_t)perf_field(in, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	sample->source = perf_field(in, type & PERF_SAMPLE_DATA_SRC);
	perf_field(in, type & PERF_SAMPLE_TRANSACTION);
	if (perf_field(in, type & PERF_SAMPLE_REGS_INTR))
		cursor_take(&in->c, perf_fields_size(layout->interrupt_registers));
	perf_field(in, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup = perf_field(in, type & PERF_SAMPLE_CGROUP);
}

/* Reads the part of an MMAP2 record that says which file was mapped, and how. */
static void take_file(struct perf_bytes *in, struct mapping *out, struct record_extras *extras)
{
	if (extras->misc & MAP_HAS_BUILD_ID) {
		const uint8_t *bytes = cursor_take(&in->c, 4 + LONGEST_BUILD_ID);

		if (bytes)
			extras->build_id = cursor_over(bytes + 4, MIN(*bytes, LONGEST_BUILD_ID));
	} else {
		uint32_t major = perf_u32(in);
		uint32_t minor = perf_u32(in);

		out->device = makedev(major, minor); /* with musl, it evaluates each twice */
		out->inode = perf_u64(in);
		cursor_take(&in->c, 8); /* the inode's generation */
	}
	cursor_take(&in->c, 4); /* the protection */
	out->is_shared = perf_u32(in) & MAP_SHARED;
}

static void decode_mapping(struct perf_bytes *in, struct record *out, struct record_extras *extras)
{
	unsigned mode = extras->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	take_task(in, out);
	out->mapping.start = perf_u64(in);
	if (__builtin_add_overflow(out->mapping.start, perf_u64(in), &out->mapping.end))
		out->mapping.end = UINT64_MAX;
	out->mapping.offset = perf_u64(in);
	if (extras->type == PERF_RECORD_MMAP2)
		take_file(in, &out->mapping, extras);
	out->text = cursor_string(&in->c);
	if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
		out->kind =
			extras->misc & PERF_RECORD_MISC_MMAP_DATA ? RECORD_DATA_MAP : RECORD_MAP;
}

static void decode_kernel_symbol(struct perf_bytes *in, struct record *out)
{
	out->mapping.start = perf_u64(in);
	uint32_t size = perf_u32(in);

	if (perf_u16(in) == PERF_RECORD_KSYMBOL_TYPE_BPF)
		out->kind = RECORD_BPF;
	out->mapping.end = out->mapping.start +
			   (perf_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? 0 : size);
	out->text = cursor_string(&in->c);
}

static void decode_other(const struct record_layout *layout, struct perf_bytes *in,
			 struct record *out, struct record_extras *extras)
{
	uint64_t fields = layout->has_trailers ? layout->sample_type & TRAILER_FIELDS : 0;
	struct perf_bytes trailer = *in;

	cursor_take(&trailer.c, cursor_left(&in->c) - perf_fields_size(fields));
	extras->has_time = take_task_and_time(&trailer, fields, out);
	uint32_t cpu = take_cpu(&trailer, fields);

	switch (extras->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		decode_mapping(in, out, extras);
		break;
	case PERF_RECORD_COMM:
		out->kind = extras->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		take_task(in, out);
		out->text = cursor_string(&in->c);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->kind = extras->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		out->pid = perf_u32(in);
		out->parent.pid = perf_u32(in);
		out->tid = perf_u32(in);
		out->parent.tid = perf_u32(in);
		break;
	case PERF_RECORD_ITRACE_START:
		out->kind = RECORD_SWITCH;
		take_task(in, out);
		out->cpu = cpu;
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		out->kind =
			extras->misc & PERF_RECORD_MISC_SWITCH_OUT ? RECORD_OTHER : RECORD_SWITCH;
		out->cpu = cpu;
		break;
	case PERF_RECORD_CGROUP:
		out->kind = RECORD_CGROUP;
		out->cgroup = perf_u64(in);
		out->text = cursor_string(&in->c);
		break;
	case PERF_RECORD_KSYMBOL:
		decode_kernel_symbol(in, out);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		perf_field(in, extras->type == PERF_RECORD_LOST); /* the event's id */
		out->kind = RECORD_LOST;
		out->lost = perf_u64(in);
		break;
	case PERF_RECORD_AUX:
		/* The tracing unit stopped because its buffer was full, for an unknown time. */
		cursor_take(&in->c, 16);
		if (perf_u64(in) & PERF_AUX_FLAG_TRUNCATED)
			out->kind = RECORD_THROTTLE;
		break;
	case PERF_RECORD_THROTTLE:
		out->kind = RECORD_THROTTLE;
		break;
	default:
		break;
	}
}

bool record_decode_as(const struct record_layout *layout, struct cursor bytes, struct record *out,
		      struct record_extras *extras)
{
	struct perf_bytes in = { bytes, layout->is_big_endian };

	explicit_bzero(out, sizeof(*out)); /* faster than the `rep stos` that gcc makes of memset */
	*extras = (struct record_extras){ .type = perf_u32(&in) };
	extras->misc = perf_u16(&in);
	cursor_take(&in.c, 2); /* the size */
	if (extras->type == PERF_RECORD_SAMPLE)
		decode_sample(layout, &in, out, extras);
	else
		decode_other(layout, &in, out, extras);
	return !in.c.overrun;
}

static bool decode_payload(struct cursor raw, struct record *out)
{
	struct payload payload = { 0 };

	payload.tag = cursor_u32(&raw);
	if (payload.tag == PAYLOAD_NONE)
		return !raw.overrun;
	if (payload.tag == PAYLOAD_STACK) {
		out->kind = RECORD_PIECE;
		out->piece.address = cursor_u64(&raw);
		out->piece.bytes = cursor_part(&raw, cursor_left(&raw));
		return !raw.overrun;
	}
	cursor_copy(&raw, &payload.task, sizeof(payload) - offsetof(struct payload, task));
	if (payload.tag != PAYLOAD_ON_CPU)
		out->sample.language = cursor_part(&raw, cursor_left(&raw));
	if (payload.tag == PAYLOAD_TIMER) {
		out->sample.below = payload.below;
	} else if (payload.tag == PAYLOAD_OFF_CPU) {
		out->sample.task = payload.task;
		out->sample.factor = payload.off_cpu.factor;
		out->sample.interval = payload.off_cpu.interval;
	} else if (payload.tag == PAYLOAD_ON_CPU) {
		out->kind = RECORD_ON_CPU;
		out->away.task = payload.task;
		out->away.since = (int64_t)payload.since;
	}
	return payload.tag <= PAYLOAD_TIMER && !raw.overrun;
}

/* Flattening lets the compiler drop the foreign fields and the other byte order. */
__attribute__((flatten)) bool record_decode(const void *bytes, size_t len, uint64_t sample_type,
					    struct record *out)
{
	const struct record_layout layout = { .sample_type =
						      sample_type & ~(uint64_t)FOREIGN_FIELDS,
					      .user_registers = SAMPLED_REGISTERS,
					      .has_trailers = true,
					      .is_big_endian = BYTE_ORDER == BIG_ENDIAN };
	struct record_extras extras;

	if (!record_decode_as(&layout, cursor_over(bytes, len), out, &extras))
		return false;
	if (extras.type == PERF_RECORD_LOST_SAMPLES) /* these were not lost to a full ring */
		out->kind = RECORD_OTHER;
	return !extras.raw.len || decode_payload(extras.raw, out);
}
