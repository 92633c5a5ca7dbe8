#include "events/perfdata/decode.h"

#include <linux/perf_event.h>

#include "events/record/decode.h"
#include "libbase/text/text.h"

#define FORK_WAS_SYNTHESISED (1 << 13) /* in `misc` */
#define LAST_KNOWN_TYPE 21

/* Finds the attr of a record by its id. All attrs of a file put the id at the same position. */
static struct perf_attr *attr_of(const struct perf_facts *facts, struct perf_bytes in,
				 bool is_sample)
{
	struct perf_attr *first = *facts->attrs.at;
	uint64_t type = first->sample_type;

	if (facts->attrs.len == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
	    (!is_sample && !(first->flags & ATTR_IDS_ON_ALL)))
		return first;
	/* Fields may come between the id and a sample's start, or another record's end. */
	uint64_t between =
		is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
			  : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	size_t distance = type & PERF_SAMPLE_IDENTIFIER ? 0 : perf_fields_size(type & between);

	cursor_take(&in.c, is_sample ? distance : cursor_left(&in.c) - 8 - distance);
	uint64_t id = perf_u64(&in);
	struct perf_attr *attr = intmap_get(&facts->by_id, id);

	return attr || (is_sample && id) ? attr : first;
}

static void list_readings(struct perf_bytes in, uint64_t format, struct perf_decoded *out)
{
	bool is_group = format & PERF_FORMAT_GROUP;
	size_t times = perf_fields_size(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));

	/* A group has its count and times first. A single counter has its times after its value. */
	cursor_take(&in.c, is_group ? sizeof(uint64_t) + times : 0);
	while (cursor_left(&in.c) && (format & PERF_FORMAT_ID)) {
		struct perf_reading reading = { .value = perf_u64(&in) };

		cursor_take(&in.c, is_group ? 0 : times);
		reading.id = perf_u64(&in);
		perf_field(&in, format & PERF_FORMAT_LOST);
		vec_add(&out->readings, reading);
	}
}

bool perf_has_branches(const struct perf_attr *attr)
{
	return (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       (attr->branch_type & (PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_CALL_STACK)) ==
		       PERF_SAMPLE_BRANCH_ANY;
}

static void list_branches(struct perf_bytes in, struct perf_decoded *out)
{
	while (cursor_left(&in.c)) {
		struct perf_branch *branch = vec_add(&out->branches, { .from = perf_u64(&in) });

		branch->to = perf_u64(&in);
		perf_u64(&in); /* the flags */
	}
}

static void swap_chain(struct perf_bytes chain, struct perf_decoded *out)
{
	for (out->chain.len = 0; cursor_left(&chain.c);)
		buf_put(&out->chain, &(uint64_t){ perf_u64(&chain) }, sizeof(uint64_t));
	out->record.sample.chain = cursor_of(&out->chain);
}

/* Returns the registers that the unwinder needs for the recording's machine, or 0 if it cannot
 * unwind for that machine. */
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

static void pick_registers(struct perf_bytes in, uint64_t recorded, uint64_t wanted,
			   struct perf_decoded *out)
{
	out->registers.len = 0;
	for (unsigned bit = 0; bit < 64 && (recorded | wanted) >> bit; bit++) {
		uint64_t value = perf_field(&in, recorded >> bit & 1);

		if (wanted >> bit & 1)
			buf_put(&out->registers, &value, sizeof(value));
	}
	out->record.sample.registers = cursor_of(&out->registers);
}

/* Makes a sample look like a live one. */
static void adapt_sample(const struct perf_facts *facts, const struct record_extras *extras,
			 struct perf_decoded *out)
{
	const struct perf_attr *attr = out->attr;
	struct sample *sample = &out->record.sample;
	bool is_big = facts->is_big_endian;
	uint64_t wanted = sample->abi || sample->stack == STACK_COPIED
				  ? wanted_registers(facts, attr->user_registers)
				  : 0;

	if (!(attr->sample_type & PERF_SAMPLE_PERIOD))
		sample->weight = MAX(attr->period, 1);
	if (extras->readings.len)
		list_readings((struct perf_bytes){ extras->readings, is_big }, attr->read_format,
			      out);
	if (perf_has_branches(attr))
		list_branches((struct perf_bytes){ extras->branches, is_big }, out);
	if (sample->chain.len && is_big != (BYTE_ORDER == BIG_ENDIAN))
		swap_chain((struct perf_bytes){ sample->chain, is_big }, out);
	if (sample->abi)
		pick_registers((struct perf_bytes){ sample->registers, is_big },
			       attr->user_registers, wanted, out);
	if (sample->stack == STACK_COPIED && !wanted)
		sample->stack = STACK_CHAINED;
}

static void adapt_other(const struct record_extras *extras, struct perf_decoded *out)
{
	struct record *record = &out->record;

	out->is_kernels = (record->kind == RECORD_MAP || record->kind == RECORD_DATA_MAP) &&
			  (extras->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	out->is_lost_summary = extras->type == PERF_RECORD_LOST_SAMPLES && !record->time;
	if (extras->build_id.len) {
		text_hex(extras->build_id.data, extras->build_id.len, out->build_id);
		record->build_id = out->build_id;
	}
	/* perf makes up a fork for each task that was there before, and then lists its mappings in
	 * full. */
	bool is_made_up = record->kind == RECORD_FORK && ((extras->misc & FORK_WAS_SYNTHESISED) ||
							  (out->has_time && !record->time));

	if (is_made_up || extras->type == PERF_RECORD_AUX)
		record->kind = RECORD_OTHER;
}

enum perf_outcome perf_decode(const struct perf_facts *facts, struct cursor bytes,
			      struct perf_decoded *out)
{
	struct perf_bytes in = { bytes, facts->is_big_endian };
	uint32_t type = perf_u32(&in);
	struct record_extras extras;

	cursor_take(&in.c, 4); /* the rest of the header */
	out->record = (struct record){ 0 };
	out->readings.len = out->branches.len = 0;
	out->is_kernels = out->is_lost_summary = false;
	if (!type || type > LAST_KNOWN_TYPE)
		return PERF_UNKNOWN;
	out->attr = facts->attrs.len ? attr_of(facts, in, type == PERF_RECORD_SAMPLE) : NULL;
	if (!out->attr)
		return PERF_MALFORMED;
	const struct record_layout layout = {
		.sample_type = out->attr->sample_type,
		.read_format = out->attr->read_format,
		.branch_type = out->attr->branch_type,
		.user_registers = out->attr->user_registers,
		.interrupt_registers = out->attr->interrupt_registers,
		.has_trailers = out->attr->flags & ATTR_IDS_ON_ALL,
		.is_big_endian = facts->is_big_endian,
	};

	if (!record_decode_as(&layout, bytes, &out->record, &extras))
		return PERF_MALFORMED;
	out->has_time = extras.has_time;
	if (type == PERF_RECORD_SAMPLE)
		adapt_sample(facts, &extras, out);
	else
		adapt_other(&extras, out);
	return out->record.kind == RECORD_OTHER ? PERF_NEEDLESS : PERF_USED;
}

void perf_decoded_release(struct perf_decoded *decoded)
{
	vec_release(&decoded->readings);
	vec_release(&decoded->branches);
	buf_release(&decoded->chain);
	buf_release(&decoded->registers);
}
