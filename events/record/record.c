#include "events/record/record.h"

#include "events/record/fields.h"

static void decode_registers(struct cursor *c, struct sample *sample)
{
	sample->abi = (uint32_t)cursor_u64(c);
	sample->registers = cursor_part(
		c, sample->abi ? sizeof(uint64_t) * (size_t)__builtin_popcountll(SAMPLED_REGISTERS)
			       : 0);
}

static void decode_user_stack(struct cursor *c, struct sample *sample)
{
	sample->copy = cursor_part(c, cursor_u64(c));
	uint64_t filled = sample->copy.len ? cursor_u64(c) : 0;

	sample->copy.len = MIN(sample->copy.len, filled);
	sample->stack = STACK_COPIED;
}

/* What the programs of switches.c write. */
static void decode_switch(struct cursor *c, uint64_t type, struct record *out)
{
	struct cursor raw = cursor_part(c, cursor_u32(c));

	if (type & PERF_SAMPLE_IP) {
		out->sample.task = cursor_u64(&raw);
		uint64_t both = cursor_u64(&raw);

		out->sample.factor = (uint32_t)both;
		out->sample.interval = (uint32_t)(both >> 32);
	} else {
		out->kind = RECORD_ON_CPU;
		out->away.task = cursor_u64(&raw);
		out->away.since = (int64_t)cursor_u64(&raw);
	}
}

static void decode_sample(struct cursor *c, uint64_t type, uint16_t misc, struct record *out)
{
	struct sample *sample = &out->sample;

	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		sample->mode = MODE_USER;
		break;
	case PERF_RECORD_MISC_KERNEL:
		sample->mode = MODE_KERNEL;
		break;
	default:
		sample->mode = MODE_OTHER;
	}
	if (type & PERF_SAMPLE_IP)
		sample->ip = cursor_u64(c);
	if (type & PERF_SAMPLE_TID) {
		out->pid = cursor_u32(c);
		out->tid = cursor_u32(c);
	}
	if (type & PERF_SAMPLE_TIME)
		out->time = (int64_t)cursor_u64(c);
	if (type & PERF_SAMPLE_ADDR)
		sample->data = cursor_u64(c);
	if (type & PERF_SAMPLE_PERIOD)
		sample->weight = cursor_u64(c);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t depth = cursor_u64(c);

		sample->chain = cursor_part(c, MIN(depth, UINT32_MAX) * sizeof(uint64_t));
		sample->stack = STACK_CHAINED;
	}
	if (type & PERF_SAMPLE_RAW)
		decode_switch(c, type, out);
	if (type & PERF_SAMPLE_REGS_USER)
		decode_registers(c, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		decode_user_stack(c, sample);
	if (type & PERF_SAMPLE_WEIGHT)
		sample->latency = (uint32_t)cursor_u64(c);
	if (type & PERF_SAMPLE_DATA_SRC)
		sample->source = cursor_u64(c);
	if (type & PERF_SAMPLE_CGROUP)
		sample->cgroup = cursor_u64(c);
}

/* Takes the sample_id trailer off the end of any other record. */
static void decode_trailer(struct cursor *c, uint64_t type, bool is_switch, struct record *out)
{
	size_t size = sizeof(uint64_t) *
		      (size_t)__builtin_popcountll(
			      type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU));

	if (cursor_left(c) < size) {
		c->overrun = true;
		return;
	}
	c->len -= size;
	struct cursor trailer = cursor_over(c->data + c->len, size);

	struct cursor task = cursor_part(&trailer, type & PERF_SAMPLE_TID ? 8 : 0);

	if (type & PERF_SAMPLE_TIME)
		out->time = (int64_t)cursor_u64(&trailer);
	if (is_switch && (type & PERF_SAMPLE_CPU)) {
		out->kind = RECORD_SWITCH;
		out->pid = cursor_u32(&task);
		out->tid = cursor_u32(&task);
		out->cpu = cursor_u32(&trailer);
	}
}

static bool decode_other(struct cursor body, uint64_t sample_type, struct perf_event_header header,
			 struct record *out)
{
	struct perf_bytes in = { body, __BYTE_ORDER == __BIG_ENDIAN };
	struct cursor *c = &in.c;

	decode_trailer(
		c, sample_type,
		(header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) &&
			!(header.misc & PERF_RECORD_MISC_SWITCH_OUT),
		out);
	switch (header.type) {
	case PERF_RECORD_MMAP2:
		out->kind = header.misc & PERF_RECORD_MISC_MMAP_DATA ? RECORD_DATA_MAP : RECORD_MAP;
		take_map_place(&in, out);
		take_map_inode(&in, &out->mapping);
		take_map_flags(&in, &out->mapping);
		out->text = cursor_string(c);
		break;
	case PERF_RECORD_COMM:
		out->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		out->pid = cursor_u32(c);
		out->tid = cursor_u32(c);
		out->text = cursor_string(c);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->kind = header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		take_task_and_parent(&in, out);
		break;
	case PERF_RECORD_CGROUP:
		out->kind = RECORD_CGROUP;
		out->cgroup = cursor_u64(c);
		out->text = cursor_string(c);
		break;
	case PERF_RECORD_KSYMBOL:
		take_kernel_symbol(&in, out);
		break;
	case PERF_RECORD_LOST:
		out->kind = RECORD_LOST;
		cursor_u64(c); /* the event's id */
		out->lost = cursor_u64(c);
		break;
	case PERF_RECORD_AUX:
		/* The unit stopped for want of room, and nothing says for how long. */
		cursor_take(c, 16);
		if (cursor_u64(c) & PERF_AUX_FLAG_TRUNCATED)
			out->kind = RECORD_THROTTLE;
		break;
	case PERF_RECORD_THROTTLE:
		out->kind = RECORD_THROTTLE;
		break;
	default:
		break;
	}
	return !c->overrun;
}

bool record_decode(const void *bytes, size_t len, uint64_t sample_type, struct record *out)
{
	struct perf_event_header header;
	struct cursor c = cursor_over(bytes, len);

	explicit_bzero(out, sizeof(*out)); /* faster than the `rep stos` that gcc makes of memset */
	cursor_copy(&c, &header, sizeof(header));
	if (header.type != PERF_RECORD_SAMPLE)
		return decode_other(c, sample_type, header, out);
	out->kind = RECORD_SAMPLE;
	decode_sample(&c, sample_type, header.misc, out);
	return !c.overrun;
}
