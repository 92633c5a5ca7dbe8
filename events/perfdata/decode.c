#include "events/perfdata/decode.h"

#include <linux/perf_event.h>

#include "libbase/text/text.h"

/* Not all kernels' headers have these. */
#define BRANCHES_HAVE_INDEX (1 << 17)
#define BRANCHES_HAVE_COUNTERS (1 << 19)
#define SAMPLE_WEIGHT_STRUCT (1 << 24)
#define MAP_HAS_BUILD_ID (1 << 14)
#define FORK_WAS_SYNTHESISED (1 << 13)
#define LAST_KNOWN_TYPE 21

#define LATEST (UINT64_C(1) << 62)
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* The bytes of the 64-bit fields that these bits stand for. */
static size_t size_of(uint64_t bits)
{
	size_t size = 0;

	for (; bits; bits &= bits - 1)
		size += sizeof(uint64_t);
	return size;
}

static void skip(struct perf_bytes *in, uint64_t count, uint64_t size)
{
	cursor_take(&in->c, MIN(count, UINT32_MAX) * size);
}

static uint64_t field(struct perf_bytes *in, uint64_t is_there)
{
	return is_there ? perf_u64(in) : 0;
}

/* All attrs of a file have their ids in the same place. */
static struct perf_attr *attr_of(const struct perf_facts *facts, struct perf_bytes in,
				 bool is_sample)
{
	struct perf_attr *first = *facts->attrs.at;
	uint64_t type = first->sample_type;
	bool is_outermost = type & PERF_SAMPLE_IDENTIFIER;

	if (facts->attrs.len == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
	    (!is_sample && !(first->flags & ATTR_IDS_ON_ALL)))
		return first;
	if (!is_sample)
		cursor_take(&in.c, cursor_left(&in.c) - 8 -
					   (is_outermost ? 0
							 : size_of(type & (PERF_SAMPLE_STREAM_ID |
									   PERF_SAMPLE_CPU))));
	else if (!is_outermost)
		cursor_take(&in.c, size_of(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						   PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
	uint64_t id = perf_u64(&in);
	struct perf_attr *attr = intmap_get(&facts->by_id, id);

	return attr || (is_sample && id) ? attr : first;
}

static void take_task_and_time(struct perf_bytes *in, uint64_t type, struct perf_decoded *out)
{
	out->record.pid = type & PERF_SAMPLE_TID ? perf_u32(in) : NO_PID;
	out->record.tid = type & PERF_SAMPLE_TID ? perf_u32(in) : NO_PID;
	uint64_t time = field(in, type & PERF_SAMPLE_TIME);

	out->has_time = (type & PERF_SAMPLE_TIME) && time < LATEST;
	out->record.time = out->has_time ? (int64_t)time : 0;
}

static uint32_t take_cpu(struct perf_bytes *in, uint64_t type)
{
	cursor_take(&in->c, size_of(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (!(type & PERF_SAMPLE_CPU))
		return NO_CPU;
	uint32_t cpu = perf_u32(in);

	cursor_take(&in->c, 4);
	return cpu;
}

static void take_readings(struct perf_bytes *in, uint64_t format, struct perf_decoded *out)
{
	bool is_group = format & PERF_FORMAT_GROUP;
	size_t times =
		size_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	uint64_t count = is_group ? perf_u64(in) : 1;

	skip(in, is_group, times);
	for (; count && !in->c.overrun; count--) {
		struct perf_reading reading = { .value = perf_u64(in) };

		skip(in, !is_group, times);
		reading.id = field(in, format & PERF_FORMAT_ID);
		field(in, format & PERF_FORMAT_LOST);
		if (format & PERF_FORMAT_ID)
			vec_add(&out->readings, reading);
	}
}

static void take_chain(struct perf_bytes *in, struct perf_decoded *out)
{
	uint64_t depth = perf_u64(in);
	struct perf_bytes chain = { cursor_part(&in->c, MIN(depth, UINT32_MAX) * sizeof(uint64_t)),
				    in->is_big_endian };

	out->record.sample.stack = STACK_CHAINED;
	out->record.sample.chain = chain.c;
	if (in->is_big_endian == (BYTE_ORDER == BIG_ENDIAN))
		return;
	for (out->chain.len = 0; cursor_left(&chain.c);)
		buf_put(&out->chain, &(uint64_t){ perf_u64(&chain) }, sizeof(uint64_t));
	out->record.sample.chain = cursor_of(&out->chain);
}

/* Those that the unwinder takes on the recording's machine; 0 where it knows none. */
static uint64_t wanted_registers(const struct perf_facts *facts, uint64_t recorded)
{
	const char *machine = facts->machine;

	if (facts->is_big_endian)
		return 0;
	if (machine ? streq(machine, "aarch64") || streq(machine, "arm64")
		    : (recorded & ARM64_REGISTERS) == ARM64_REGISTERS)
		return ARM64_REGISTERS;
	if (machine ? text_after(machine, "x86") || text_ends_with(machine, "86")
		    : (recorded & 0xffff) == 0x0fff)
		return X86_REGISTERS;
	return 0;
}

static void take_registers(const struct perf_facts *facts, struct perf_bytes *in,
			   struct perf_decoded *out)
{
	struct sample *sample = &out->record.sample;
	uint64_t recorded = out->attr->user_registers;
	uint64_t wanted = wanted_registers(facts, recorded);

	sample->abi = (uint32_t)perf_u64(in);
	out->registers.len = 0;
	for (unsigned bit = 0; sample->abi && bit < 64 && (recorded | wanted) >> bit; bit++) {
		uint64_t value = field(in, recorded >> bit & 1);

		if (wanted >> bit & 1)
			buf_put(&out->registers, &value, sizeof(value));
	}
	sample->registers = cursor_of(&out->registers);
}

static void take_stack(const struct perf_facts *facts, struct perf_bytes *in,
		       struct perf_decoded *out)
{
	struct sample *sample = &out->record.sample;

	sample->copy = cursor_part(&in->c, perf_u64(in));
	uint64_t filled = field(in, sample->copy.len);

	sample->copy.len = MIN(sample->copy.len, filled);
	sample->stack =
		wanted_registers(facts, out->attr->user_registers) ? STACK_COPIED : STACK_CHAINED;
}

static void skip_branches(struct perf_bytes *in, uint64_t type)
{
	uint64_t count = perf_u64(in);

	field(in, type & BRANCHES_HAVE_INDEX);
	skip(in, count, type & BRANCHES_HAVE_COUNTERS ? 32 : 24);
}

static void decode_sample(const struct perf_facts *facts, struct perf_bytes *in, unsigned mode,
			  struct perf_decoded *out)
{
	const struct perf_attr *attr = out->attr;
	struct sample *sample = &out->record.sample;
	uint64_t type = attr->sample_type;

	out->record.kind = RECORD_SAMPLE;
	sample->mode = mode == PERF_RECORD_MISC_USER	 ? MODE_USER
		       : mode == PERF_RECORD_MISC_KERNEL ? MODE_KERNEL
							 : MODE_OTHER;
	field(in, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = field(in, type & PERF_SAMPLE_IP);
	take_task_and_time(in, type, out);
	sample->data = field(in, type & PERF_SAMPLE_ADDR);
	sample->cpu = take_cpu(in, type);
	sample->weight = type & PERF_SAMPLE_PERIOD ? perf_u64(in) : MAX(attr->period, 1);
	if (type & PERF_SAMPLE_READ)
		take_readings(in, attr->read_format, out);
	if (type & PERF_SAMPLE_CALLCHAIN)
		take_chain(in, out);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(&in->c, perf_u32(in));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(in, attr->branch_type);
	if (type & PERF_SAMPLE_REGS_USER)
		take_registers(facts, in, out);
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(facts, in, out);
	sample->latency = (uint32_t)field(in, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	sample->source = field(in, type & PERF_SAMPLE_DATA_SRC);
	field(in, type & PERF_SAMPLE_TRANSACTION);
	if (field(in, type & PERF_SAMPLE_REGS_INTR))
		cursor_take(&in->c, size_of(attr->interrupt_registers));
	field(in, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup = field(in, type & PERF_SAMPLE_CGROUP);
}

static void decode_origin(struct perf_bytes *in, uint16_t misc, struct perf_decoded *out)
{
	struct mapping *mapping = &out->record.mapping;

	if (misc & MAP_HAS_BUILD_ID) {
		const uint8_t *bytes = cursor_take(&in->c, 24);

		if (bytes && *bytes) {
			text_hex(bytes + 4, MIN(*bytes, PERF_BUILD_ID_TEXT / 2), out->build_id);
			out->record.build_id = out->build_id;
		}
	} else {
		take_map_inode(in, mapping);
	}
	take_map_flags(in, mapping);
}

static void decode_mapping(struct perf_bytes *in, uint32_t type, uint16_t misc,
			   struct perf_decoded *out)
{
	struct record *record = &out->record;
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	take_map_place(in, record);
	if (type == PERF_RECORD_MMAP2)
		decode_origin(in, misc, out);
	record->text = cursor_string(&in->c);
	out->is_kernels = mode == PERF_RECORD_MISC_KERNEL;
	if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
		record->kind = misc & PERF_RECORD_MISC_MMAP_DATA ? RECORD_DATA_MAP : RECORD_MAP;
}

static void decode_task(struct perf_bytes *in, uint32_t type, uint16_t misc,
			struct perf_decoded *out)
{
	struct record *record = &out->record;

	take_task_and_parent(in, record);
	/* perf makes one up for each task that was there before, whose mappings it then lists in
	 * full. */
	if (type == PERF_RECORD_EXIT)
		record->kind = RECORD_EXIT;
	else if (!(misc & FORK_WAS_SYNTHESISED) && (record->time || !out->has_time))
		record->kind = RECORD_FORK;
}

static void decode_other(struct perf_bytes *in, uint32_t type, uint16_t misc,
			 struct perf_decoded *out)
{
	struct record *record = &out->record;
	uint64_t fields =
		out->attr->flags & ATTR_IDS_ON_ALL ? out->attr->sample_type & TRAILER_FIELDS : 0;
	struct perf_bytes trailer = *in;

	cursor_take(&trailer.c, cursor_left(&in->c) - size_of(fields));
	take_task_and_time(&trailer, fields, out);
	uint32_t cpu = take_cpu(&trailer, fields);

	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		decode_mapping(in, type, misc, out);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_ITRACE_START:
		record->pid = perf_u32(in);
		record->tid = perf_u32(in);
		record->kind = type != PERF_RECORD_COMM		   ? RECORD_SWITCH
			       : misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC
								   : RECORD_COMM;
		record->cpu = cpu;
		record->text = type == PERF_RECORD_COMM ? cursor_string(&in->c) : NULL;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		decode_task(in, type, misc, out);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->kind = misc & PERF_RECORD_MISC_SWITCH_OUT ? RECORD_OTHER : RECORD_SWITCH;
		record->cpu = cpu;
		break;
	case PERF_RECORD_CGROUP:
		record->kind = RECORD_CGROUP;
		record->cgroup = perf_u64(in);
		record->text = cursor_string(&in->c);
		break;
	case PERF_RECORD_KSYMBOL:
		take_kernel_symbol(in, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		field(in, type == PERF_RECORD_LOST);
		record->kind = RECORD_LOST;
		record->lost = perf_u64(in);
		out->is_lost_summary = type == PERF_RECORD_LOST_SAMPLES && !record->time;
		break;
	case PERF_RECORD_THROTTLE:
		record->kind = RECORD_THROTTLE;
		break;
	default:
		break;
	}
}

enum perf_outcome perf_decode(const struct perf_facts *facts, struct cursor bytes,
			      struct perf_decoded *out)
{
	struct perf_bytes in = { bytes, facts->is_big_endian };
	uint32_t type = perf_u32(&in);
	uint16_t misc = perf_u16(&in);

	cursor_take(&in.c, 2);
	out->record = (struct record){ 0 };
	out->readings.len = 0;
	out->is_kernels = out->is_lost_summary = false;
	if (!type || type > LAST_KNOWN_TYPE)
		return PERF_UNKNOWN;
	out->attr = facts->attrs.len ? attr_of(facts, in, type == PERF_RECORD_SAMPLE) : NULL;
	if (!out->attr)
		return PERF_MALFORMED;
	if (type == PERF_RECORD_SAMPLE)
		decode_sample(facts, &in, misc & PERF_RECORD_MISC_CPUMODE_MASK, out);
	else
		decode_other(&in, type, misc, out);
	return in.c.overrun			  ? PERF_MALFORMED
	       : out->record.kind == RECORD_OTHER ? PERF_NEEDLESS
						  : PERF_USED;
}

void perf_decoded_release(struct perf_decoded *decoded)
{
	vec_release(&decoded->readings);
	buf_release(&decoded->chain);
	buf_release(&decoded->registers);
}
