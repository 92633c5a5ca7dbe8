#include "daemon/runtimes/layouts/hotspot.h"

#include "daemon/runtimes/layouts/layouts.h"

#define MAX_ENTRIES 4096
#define LONGEST_NAME 40
#define SIZE "" /* in the place of a field: the size of the type */
#define AT(member) offsetof(struct hotspot_layout, member)

/* The entries of both tables have had these forms in every version. */
struct field_entry {
	uint64_t type, field, spelling, is_static, offset, address;
};

struct type_entry {
	uint64_t type, superclass, flags[2], size;
};

/* Several rows may give one member, since fields have moved between classes. */
static const struct {
	const char *type, *field;
	size_t member;
	bool is_optional;
} members[] = {
	{ "GrowableArray<int>", "_data", AT(array_data), false },
	{ "CodeHeap", "_memory", AT(heap_memory), false },
	{ "CodeHeap", "_segmap", AT(heap_segmap), false },
	{ "CodeHeap", "_log2_segment_size", AT(heap_log2_segment_size), false },
	{ "VirtualSpace", "_low", AT(space_low), false },
	{ "VirtualSpace", "_high", AT(space_high), false },
	{ "HeapBlock", SIZE, AT(heap_block_size), false },
	{ "StubQueue", "_stub_buffer", AT(queue_stub_buffer), false },
	{ "StubQueue", "_buffer_limit", AT(queue_buffer_limit), false },
	{ "CodeBlob", "_name", AT(blob_name), false },
	{ "CodeBlob", "_frame_size", AT(blob_frame_size), false },
	{ "CodeBlob", "_frame_complete_offset", AT(blob_frame_complete_offset), false },
	{ "CodeBlob", "_code_begin", AT(blob_code_begin), true },
	{ "CodeBlob", "_code_offset", AT(blob_code_offset), true },
	{ "CodeBlob", "_mutable_data", AT(blob_mutable_data), true },
	{ "CodeBlob", "_relocation_size", AT(blob_relocation_size), true },
	{ "nmethod", "_method", AT(nmethod_method), false },
	{ "CompiledMethod", "_method", AT(nmethod_method), false },
	{ "nmethod", "_compile_id", AT(nmethod_compile_id), false },
	{ "nmethod", "_stub_offset", AT(nmethod_stub_offset), false },
	{ "nmethod", "_orig_pc_offset", AT(nmethod_orig_pc_offset), false },
	{ "nmethod", "_immutable_data", AT(nmethod_immutable_data), true },
	{ "nmethod", "_metadata_offset", AT(nmethod_metadata_offset), true },
	{ "nmethod", "_scopes_pcs_offset", AT(nmethod_scopes_pcs_offset), false },
	{ "nmethod", "_dependencies_offset", AT(nmethod_dependencies_offset), true },
	{ "CompiledMethod", "_scopes_data_begin", AT(nmethod_scopes_data_begin), true },
	{ "nmethod", "_scopes_data_offset", AT(nmethod_scopes_data_offset), true },
	{ "PcDesc", SIZE, AT(pc_desc_size), false },
	{ "PcDesc", "_scope_decode_offset", AT(pc_desc_scope_decode_offset), false },
	{ "Method", "_constMethod", AT(method_const_method), false },
	{ "ConstMethod", "_constants", AT(const_constants), false },
	{ "ConstMethod", "_constMethod_size", AT(const_size), false },
	{ "ConstMethod", "_flags", AT(const_flags), false },
	{ "ConstMethod", "_flags._flags", AT(const_flags), false },
	{ "ConstMethod", "_code_size", AT(const_code_size), false },
	{ "ConstMethod", "_name_index", AT(const_name_index), false },
	{ "ConstMethod", SIZE, AT(const_header_size), false },
	{ "ConstantPool", "_pool_holder", AT(pool_holder), false },
	{ "ConstantPool", SIZE, AT(pool_header_size), false },
	{ "ConstantPool", "_source_file_name_index", AT(pool_source_file_name_index), true },
	{ "InstanceKlass", "_source_file_name_index", AT(klass_source_file_name_index), true },
	{ "Klass", "_name", AT(klass_name), false },
	{ "Symbol", "_length", AT(symbol_length), false },
	{ "Symbol", "_body", AT(symbol_body), false },
	{ "JavaThread", "_anchor", AT(thread_anchor), false },
	{ "JavaThread", "_stack_base", AT(thread_stack_base), false },
	{ "JavaThread", "_stack_size", AT(thread_stack_size), false },
	{ "Thread", "_stack_base", AT(thread_stack_base), false },
	{ "Thread", "_stack_size", AT(thread_stack_size), false },
	{ "JavaCallWrapper", "_anchor", AT(wrapper_anchor), false },
	{ "JavaFrameAnchor", "_last_Java_sp", AT(anchor_sp), false },
	{ "JavaFrameAnchor", "_last_Java_pc", AT(anchor_pc), false },
	{ "JavaFrameAnchor", "_last_Java_fp", AT(anchor_fp), false },
};

static const struct {
	const char *type, *field;
	enum hotspot_root root;
} variables[] = {
	{ "CodeCache", "_heaps", HOTSPOT_HEAPS },
	{ "CodeCache", "_heap", HOTSPOT_HEAPS },
	{ "StubRoutines", "_call_stub_return_address", HOTSPOT_CALL_STUB },
	{ "AbstractInterpreter", "_code", HOTSPOT_INTERPRETER },
};

struct reading {
	memory_fn *read;
	void *context;
	uint16_t offsets[sizeof(struct hotspot_layout) / sizeof(uint16_t)];
	uint64_t roots[ROOTS];
	bool has_one_heap, has_failed;
};

static void take(struct reading *r, uint64_t address, void *to, size_t size)
{
	r->has_failed = r->has_failed || !r->read(r->context, address, to, size);
	if (r->has_failed)
		memset(to, 0, size);
}

static uint64_t take_word(struct reading *r, uint64_t address)
{
	uint64_t word;

	take(r, address, &word, sizeof(word));
	return word;
}

/* `field` is the address of its name, or 0 for the size of the type. */
static void note(struct reading *r, uint64_t type, uint64_t field, uint64_t value)
{
	char type_name[LONGEST_NAME + 1] = "";
	char field_name[LONGEST_NAME + 1] = SIZE;

	take(r, type, type_name, LONGEST_NAME);
	if (field)
		take(r, field, field_name, LONGEST_NAME);
	for (size_t i = 0; i < ARRAY_LEN(members); i++) {
		if (streq(members[i].type, type_name) && streq(members[i].field, field_name))
			r->offsets[members[i].member / sizeof(uint16_t)] =
				(uint16_t)MIN(value, ABSENT);
	}
	for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
		if (streq(variables[i].type, type_name) && streq(variables[i].field, field_name)) {
			r->roots[variables[i].root] = value;
			r->has_one_heap |= streq(field_name, "_heap");
		}
	}
}

static void read_tables(struct reading *r, uint64_t fields, uint64_t types)
{
	struct field_entry field;
	struct type_entry type;

	for (size_t i = 0; i < MAX_ENTRIES; i++) {
		take(r, fields + i * sizeof(field), &field, sizeof(field));
		if (!field.type)
			break;
		note(r, field.type, field.field,
		     (uint32_t)field.is_static ? field.address : field.offset);
	}
	for (size_t i = 0; i < MAX_ENTRIES; i++) {
		take(r, types + i * sizeof(type), &type, sizeof(type));
		if (!type.type)
			break;
		note(r, type.type, 0, type.size);
	}
}

static bool is_understood(const struct reading *r, const struct hotspot_layout *l)
{
	for (size_t i = 0; i < ARRAY_LEN(members); i++) {
		if (!members[i].is_optional &&
		    r->offsets[members[i].member / sizeof(uint16_t)] == ABSENT)
			return false;
	}
	/* Java 23 and 24 have both, and count the second from elsewhere. */
	return (l->nmethod_immutable_data == ABSENT) != (l->nmethod_metadata_offset == ABSENT) &&
	       l->pc_desc_size && r->roots[HOTSPOT_HEAPS] && r->roots[HOTSPOT_CALL_STUB] &&
	       r->roots[HOTSPOT_INTERPRETER];
}

const char *hotspot_learn(memory_fn *read, void *context, uint64_t bias,
			  struct runtime_table *table)
{
	struct reading r = { .read = read, .context = context };
	struct hotspot_layout *layout = &table->layout.hotspot;

	memset(r.offsets, 0xff, sizeof(r.offsets));
	read_tables(&r, take_word(&r, bias + table->roots[0]),
		    take_word(&r, bias + table->roots[1]));
	memcpy(layout, r.offsets, sizeof(*layout));
	if (r.has_failed)
		return NULL;
	if (!is_understood(&r, layout))
		return UNKNOWN_VERSION;
	if (r.has_one_heap)
		layout->array_data = ABSENT;
	for (size_t i = 0; i < ROOTS; i++)
		table->roots[i] = r.roots[i] - bias;
	return "";
}
