#include "events/perfdata/facts.h"

#include <linux/perf_event.h>

#include "events/spec/generic.h"
#include "libbase/text/text.h"

#define FIRST_ATTR_SIZE 64
#define BUILD_ID_SIZE 20
#define BUILD_ID_HAS_SIZE 0x8000
#define AUX_OF_SPE 4
#define UPDATE_OF_NAME 2

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST,
	FEATURE_RELEASE,
	FEATURE_MACHINE = 6,
	FEATURE_CPUS,
	FEATURE_CPU_ID = 9,
	FEATURE_COMMAND = 11,
	FEATURE_EVENTS,
	FEATURE_NODES = 14,
	FEATURE_CLOCKS = 29,
};

enum added_record {
	ADDED_ATTR = 64,
	ADDED_EVENT_TYPE,
	ADDED_BUILD_ID = 67,
	ADDED_ROUND_END,
	ADDED_ID_INDEX,
	ADDED_AUX_INFO,
	ADDED_THREAD_MAP = 73,
	ADDED_CPU_MAP,
	ADDED_EVENT_UPDATE = 78,
	ADDED_TIME_CONVERSION,
	ADDED_FEATURE,
	ADDED_START_END = 82,
	ADDED_BPF_METADATA = 84,
	SIMPLEPERF_EVENT_IDS = 32774,
};

static struct perf_bytes part_of(struct perf_bytes *in, uint64_t size)
{
	return (struct perf_bytes){ cursor_part(&in->c, size), in->is_big_endian };
}

/* A big-endian compiler lays bit fields out from the top. */
static void read_flags(struct perf_attr *attr, struct perf_bytes *in)
{
	uint64_t word = perf_u64(in);

	for (unsigned bit = 0; bit < 64; bit++)
		attr->flags |= (word >> (in->is_big_endian ? 63 - bit : bit) & 1) << bit;
	attr->precise = word >> (in->is_big_endian ? 47 : 15) & 3;
}

struct perf_attr *perf_facts_add_attr(struct perf_facts *facts, struct perf_bytes *in)
{
	struct perf_bytes ahead = *in;
	uint32_t type = perf_u32(&ahead);
	uint32_t size = perf_u32(&ahead);
	struct perf_bytes body = part_of(in, size ? size : FIRST_ATTR_SIZE);

	if (body.c.len < FIRST_ATTR_SIZE)
		return NULL;
	struct perf_attr *attr = *vec_add(&facts->attrs, ecalloc(1, sizeof(*attr)));

	/* Members that an older, shorter attr lacks read as zero. */
	cursor_take(&body.c, 8);
	attr->type = type;
	attr->config = perf_u64(&body);
	uint64_t rate = perf_u64(&body);

	attr->sample_type = perf_u64(&body);
	attr->read_format = perf_u64(&body);
	read_flags(attr, &body);
	*(attr->flags & ATTR_FREQUENCY ? &attr->frequency : &attr->period) = rate;
	cursor_take(&body.c, 24);
	attr->branch_type = perf_u64(&body);
	attr->user_registers = perf_u64(&body);
	cursor_take(&body.c, 4);
	int32_t clock = (int32_t)perf_u32(&body);

	attr->clock = attr->flags & ATTR_OWN_CLOCK ? clock : -1;
	attr->interrupt_registers = perf_u64(&body);
	return attr;
}

void perf_facts_add_ids(struct perf_facts *facts, struct perf_attr *attr, struct perf_bytes ids)
{
	while (attr && cursor_left(&ids.c) >= sizeof(uint64_t))
		intmap_put(&facts->by_id, perf_u64(&ids), attr);
}

struct perf_path *perf_facts_path(struct perf_facts *facts, const char *path)
{
	uint32_t number = strpool_add(&facts->paths, path);

	while (facts->of_paths.len <= number)
		vec_add(&facts->of_paths, { 0 });
	return &facts->of_paths.at[number];
}

/* Sets `*text` to the rest of the bytes, up to a NUL. An empty text changes nothing. */
static void set_text(char **text, struct cursor c)
{
	if (!cursor_left(&c) || !c.data[c.at])
		return;
	free(*text);
	*text = estrndup((const char *)c.data + c.at, cursor_left(&c));
}

static struct cursor take_text(struct perf_bytes *in)
{
	return cursor_part(&in->c, perf_u32(in));
}

static void add_build_id(struct perf_facts *facts, uint16_t misc, struct perf_bytes in)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint8_t bytes[BUILD_ID_SIZE + 4];
	scoped(free_pointer) char *name = NULL;
	char id[PERF_BUILD_ID_TEXT];

	perf_u32(&in); /* the pid */
	cursor_copy(&in.c, bytes, sizeof(bytes));
	set_text(&name, in.c);
	if (!name || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	struct perf_path *path = perf_facts_path(facts, name);

	text_hex(bytes,
		 misc & BUILD_ID_HAS_SIZE ? MIN(bytes[BUILD_ID_SIZE], BUILD_ID_SIZE)
					  : BUILD_ID_SIZE,
		 id);
	if (!id[strspn(id, "0")])
		return;
	path->is_ambiguous |= *path->build_id && !streq(path->build_id, id);
	memcpy(path->build_id, id, sizeof(id));
}

static void add_build_ids(struct perf_facts *facts, struct perf_bytes in)
{
	while (cursor_take(&in.c, 4)) {
		uint16_t misc = perf_u16(&in);

		add_build_id(facts, misc, part_of(&in, perf_u16(&in) - UINT64_C(8)));
	}
}

static void add_event_names(struct perf_facts *facts, struct perf_bytes in)
{
	uint32_t count = perf_u32(&in);
	uint32_t attr_size = perf_u32(&in);

	for (uint32_t i = 0; i < count && cursor_take(&in.c, attr_size); i++) {
		uint64_t id_count = perf_u32(&in);
		struct cursor name = take_text(&in);
		struct perf_bytes ids = part_of(&in, id_count * sizeof(uint64_t));
		struct perf_attr *attr =
			id_count ? intmap_get(&facts->by_id, perf_u64(&ids)) : NULL;

		if (!attr && count == facts->attrs.len)
			attr = facts->attrs.at[i];
		if (attr)
			set_text(&attr->name, name);
	}
}

static void add_list(char **text, struct perf_bytes in, bool of_nodes)
{
	scoped(buf_release) struct buf list = { 0 };

	for (uint32_t left = perf_u32(&in); left && !in.c.overrun; left--) {
		buf_puts(&list, list.len ? " " : "");
		if (of_nodes) {
			buf_printf(&list, "%u:", perf_u32(&in));
			cursor_take(&in.c, 16);
		}
		struct cursor word = take_text(&in);

		buf_puts(&list, cursor_string(&word));
	}
	set_text(text, cursor_of(&list));
}

void perf_facts_add_feature(struct perf_facts *facts, uint64_t feature, struct perf_bytes in)
{
	if (feature == FEATURE_BUILD_IDS) {
		add_build_ids(facts, in);
	} else if (feature == FEATURE_HOST || feature == FEATURE_RELEASE ||
		   feature == FEATURE_MACHINE) {
		set_text(feature == FEATURE_HOST      ? &facts->host
			 : feature == FEATURE_RELEASE ? &facts->release
						      : &facts->machine,
			 take_text(&in));
	} else if (feature == FEATURE_CPUS) {
		uint32_t possible = perf_u32(&in);
		uint32_t online = perf_u32(&in);

		facts->cpus = MIN(possible, online);
	} else if (feature == FEATURE_CPU_ID) {
		facts->midr = strtoull(cursor_string_at(take_text(&in), 0), NULL, 16);
	} else if (feature == FEATURE_COMMAND || feature == FEATURE_NODES) {
		add_list(feature == FEATURE_NODES ? &facts->nodes : &facts->command, in,
			 feature == FEATURE_NODES);
	} else if (feature == FEATURE_EVENTS) {
		add_event_names(facts, in);
	} else if (feature == FEATURE_CLOCKS && cursor_take(&in.c, 8)) {
		uint64_t wall = perf_u64(&in);

		facts->wall_offset = (int64_t)(wall - perf_u64(&in));
	}
}

static void add_time_conversion(struct spe_clock *clock, struct perf_bytes in)
{
	clock->shift = perf_u64(&in);
	clock->multiplier = perf_u64(&in);
	clock->zero = perf_u64(&in);
	clock->cycles = perf_u64(&in);
	uint64_t mask = perf_u64(&in);

	cursor_byte(&in.c);
	clock->mask = cursor_byte(&in.c) ? mask : 0;
}

static void add_aux_info(struct perf_facts *facts, struct perf_bytes in)
{
	if (perf_u32(&in) != AUX_OF_SPE || !cursor_take(&in.c, 4))
		return;
	uint64_t first = perf_u64(&in);
	/* Later versions of this record begin with a version number and a size. */
	uint64_t pmu = in.c.len > 24 && cursor_take(&in.c, 8) ? perf_u64(&in) : first;

	vec_each(attr, &facts->attrs) {
		if (!facts->spe || ((*attr)->type == pmu && facts->spe->type != pmu))
			facts->spe = *attr;
	}
}

static void add_event_type(struct perf_facts *facts, struct perf_bytes in)
{
	uint64_t config = perf_u64(&in);

	/* The record has a config but no event type, so only tracepoints are named from it. */
	vec_each(attr, &facts->attrs) {
		if ((*attr)->config == config && !(*attr)->name &&
		    (*attr)->type == PERF_TYPE_TRACEPOINT)
			set_text(&(*attr)->name, in.c);
	}
}

static void add_simpleperf_ids(struct perf_facts *facts, struct perf_bytes in)
{
	for (cursor_take(&in.c, 8); cursor_left(&in.c);) {
		uint64_t position = perf_u64(&in);

		perf_facts_add_ids(facts,
				   position < facts->attrs.len ? facts->attrs.at[position] : NULL,
				   part_of(&in, 8));
	}
}

bool perf_facts_add_record(struct perf_facts *facts, uint32_t type, uint16_t misc,
			   struct perf_bytes in)
{
	struct perf_attr *attr;
	uint64_t kind;

	switch (type) {
	case ADDED_ATTR:
		attr = perf_facts_add_attr(facts, &in);
		perf_facts_add_ids(facts, attr, in);
		return attr;
	case ADDED_EVENT_TYPE:
		add_event_type(facts, in);
		return true;
	case ADDED_BUILD_ID:
		add_build_id(facts, misc, in);
		return true;
	case ADDED_AUX_INFO:
		add_aux_info(facts, in);
		return true;
	case ADDED_EVENT_UPDATE:
		kind = perf_u64(&in);
		attr = intmap_get(&facts->by_id, perf_u64(&in));
		if (attr && kind == UPDATE_OF_NAME)
			set_text(&attr->name, in.c);
		return true;
	case ADDED_TIME_CONVERSION:
		add_time_conversion(&facts->spe_clock, in);
		return true;
	case ADDED_FEATURE:
		kind = perf_u64(&in);
		perf_facts_add_feature(facts, kind, in);
		return true;
	case SIMPLEPERF_EVENT_IDS:
		add_simpleperf_ids(facts, in);
		return true;
	default:
		return type == ADDED_ROUND_END || type == ADDED_ID_INDEX ||
		       type == ADDED_THREAD_MAP || type == ADDED_CPU_MAP ||
		       type == ADDED_START_END || type == ADDED_BPF_METADATA;
	}
}

static void put_modifiers(const struct perf_attr *attr, struct buf *out)
{
	bool has_levels = attr->flags & (ATTR_NO_KERNEL | ATTR_NO_USER | ATTR_NO_HYPERVISOR);
	bool usually_no_guest = has_levels || attr->precise;
	bool has_worlds = (attr->flags & ATTR_NO_HOST) ||
			  ((attr->flags & ATTR_NO_GUEST) != 0) == usually_no_guest;

	buf_printf(out, ":%s%s%s%.*s%s%s", has_levels && !(attr->flags & ATTR_NO_KERNEL) ? "k" : "",
		   has_levels && !(attr->flags & ATTR_NO_USER) ? "u" : "",
		   has_levels && !(attr->flags & ATTR_NO_HYPERVISOR) ? "h" : "", (int)attr->precise,
		   "ppp", has_worlds && !(attr->flags & ATTR_NO_HOST) ? "H" : "",
		   has_worlds && !(attr->flags & ATTR_NO_GUEST) ? "G" : "");
	out->len -= out->data[out->len - 1] == ':';
}

char *perf_attr_name(const struct perf_attr *attr)
{
	struct buf name = { 0 };
	struct generic_event generic;
	bool may_name_pmu = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	if (attr->name)
		return estrdup(attr->name);
	for (size_t i = 0; !name.len && generic_at(i, &generic); i++) {
		if (generic.kind != EVENT_OFF_CPU && generic.type == attr->type &&
		    generic.config == (may_name_pmu ? (uint32_t)attr->config : attr->config))
			buf_puts(&name, generic.name);
	}
	if (!name.len && attr->type == PERF_TYPE_RAW)
		buf_printf(&name, "r%" PRIx64, attr->config);
	else if (!name.len)
		buf_printf(&name, "type%u/config=0x%" PRIx64 "/", attr->type, attr->config);
	put_modifiers(attr, &name);
	return buf_text(&name);
}

void perf_facts_release(struct perf_facts *facts)
{
	char *texts[] = { facts->host, facts->release, facts->machine, facts->command,
			  facts->nodes };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		free(texts[i]);
	vec_each(attr, &facts->attrs) {
		free((*attr)->name);
		free(*attr);
	}
	vec_release(&facts->attrs);
	intmap_release(&facts->by_id);
	strpool_release(&facts->paths);
	vec_release(&facts->of_paths);
}
