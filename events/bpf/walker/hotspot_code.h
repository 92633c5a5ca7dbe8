/* Finds HotSpot's generated code by address, and the methods that it was compiled from. The thread
 * is inside that code, so none of it can be freed while it is read. */
#pragma once

#include "events/bpf/walker/site.h"

#define MAX_SEGMENT_HOPS 128
#define FREE_SEGMENT 0xff
#define HAS_LINE_TABLE 1
#define NAME_OF_COMPILED 0x00646f6874656d6eULL /* "nmethod" */
#define NAME_OF_WRAPPER 0x6e2065766974616eULL  /* "native n" */

__noinline int hotspot_load_heap(struct walk *w, __u32 number, __u64 heap)
{
	if (!w)
		return 0;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	struct code_heap *out = &w->java.heaps[number % CODE_HEAPS];

	*out = (struct code_heap){ 0 };
	if (heap && read_block(w, heap, later(l->heap_memory, l->heap_segmap) + l->space_high))
		*out = (struct code_heap){ member(w, l->heap_memory + l->space_low),
					   member(w, l->heap_memory + l->space_high),
					   member(w, l->heap_segmap + l->space_low),
					   read_int(heap + l->heap_log2_segment_size) & 31 };
	return 0;
}

static __always_inline void hotspot_load_code_cache(struct walk *w)
{
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	__u64 heaps = read_word(w->roots[HOTSPOT_HEAPS]);
	__u64 queue = read_word(w->roots[HOTSPOT_INTERPRETER]);
	__u64 each[CODE_HEAPS] = { heaps };
	__u32 count = l->array_data == ABSENT ? 1 : read_int(heaps);

	if (l->array_data != ABSENT)
		read_user(each, read_word(heaps + l->array_data), at_most(count, CODE_HEAPS) * 8);
	for (__u32 i = 0; i < CODE_HEAPS; i++)
		hotspot_load_heap(w, i, each[i]);
	read_block(w, queue, later(l->queue_stub_buffer, l->queue_buffer_limit));
	w->java.interpreter = member(w, l->queue_stub_buffer);
	w->java.interpreter_size = (__u32)member(w, l->queue_buffer_limit);
	w->java.call_stub = read_word(w->roots[HOTSPOT_CALL_STUB]);
	w->java.compiled_name = 0;
}

/* Returns CODE_HEAPS if the address is not in generated code. */
__noinline int hotspot_heap_of(struct walk *w, __u64 address)
{
	int number = 0;

	while (w && number < CODE_HEAPS &&
	       (address < w->java.heaps[number].low || address >= w->java.heaps[number].high))
		number++;
	return number;
}

static __always_inline bool hotspot_is_generated(struct walk *w, __u64 address)
{
	return hotspot_heap_of(w, address) < CODE_HEAPS;
}

static __always_inline bool hotspot_is_interpreter(const struct walk *w, __u64 address)
{
	return address - w->java.interpreter < w->java.interpreter_size;
}

/* Each byte of a heap's map says how far back to go towards the start of a blob. */
__noinline int hotspot_find_blob(struct walk *w, __u64 address)
{
	__u32 number = (__u32)hotspot_heap_of(w, address);
	__u8 hop = 1;

	if (!w || number >= CODE_HEAPS)
		return false;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	const struct code_heap *heap = &w->java.heaps[at_most(number, CODE_HEAPS - 1)];
	struct blob *blob = &w->java.blob;

	blob->at = (address - heap->low) >> heap->segment_bits;
	for (int i = 0; i < MAX_SEGMENT_HOPS && hop && hop != FREE_SEGMENT; i++) {
		read_user(&hop, heap->segment_map + blob->at, sizeof(hop));
		blob->at -= hop;
	}
	blob->at = heap->low + (blob->at << heap->segment_bits) + l->heap_block_size;
	return !hop;
}

__noinline int hotspot_read_blob(struct walk *w, __u64 address)
{
	if (!w || !hotspot_find_blob(w, address))
		return false;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	struct blob *blob = &w->java.blob;
	__u64 text = NAME_OF_COMPILED;

	read_block(w, blob->at,
		   later(later(l->blob_name, l->blob_frame_size), l->blob_frame_complete_offset));
	__u64 name = member(w, l->blob_name);

	if (!name ||
	    (name != w->java.compiled_name && !read_or_report(w, &text, name, sizeof(text))))
		return false;
	blob->code = l->blob_code_begin != ABSENT
			     ? member(w, l->blob_code_begin)
			     : blob->at + (__u32)member(w, l->blob_code_offset);
	blob->frame_size = (__s32)member(w, l->blob_frame_size) * 8;
	blob->frame_complete = (__s16)member(w, l->blob_frame_complete_offset);
	blob->kind = text == NAME_OF_COMPILED  ? BLOB_COMPILED
		     : text == NAME_OF_WRAPPER ? BLOB_NATIVE_WRAPPER
					       : BLOB_STUB;
	if (blob->kind == BLOB_COMPILED)
		w->java.compiled_name = name;
	return true;
}

__noinline int hotspot_symbol(struct walk *w, __u32 part, __u64 symbol)
{
	__u16 length = 0;

	if (!w)
		return false;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;

	read_or_report(w, &length, symbol + l->symbol_length, sizeof(length));
	w->parts[at_most(part, PART_FILE)] = (struct part){ symbol + l->symbol_body, length };
	return length;
}

static __always_inline __u64 hotspot_word(struct walk *w, __u64 address)
{
	__u64 word;

	read_or_report(w, &word, address, sizeof(word));
	return word;
}

/* Adds a frame. It has no name if the method cannot be read. */
__noinline int hotspot_add_method(struct walk *w, __u64 method, __s32 position)
{
	if (!w)
		return BROKEN;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	__u64 constant = hotspot_word(w, method + l->method_const_method);

	spend(w, EFFORT_OF_READ);
	read_block(w, constant, l->const_name_index);
	__u64 pool = member(w, l->const_constants);
	__u64 code_size = (__u16)member(w, l->const_code_size);
	__u64 lines = l->const_header_size + code_size;

	begin_function(w, 0);
	/* The table follows the bytecode. Its size is not stored, but it ends with a zero. */
	if (member(w, l->const_flags) & HAS_LINE_TABLE)
		w->parts[PART_LINES] =
			(struct part){ constant + lines,
				       at_most(8ULL * (__u32)member(w, l->const_size) - lines,
					       at_most(3 * code_size + 8, LONGEST_LINES)) };
	__u64 holder = hotspot_word(w, pool + l->pool_holder);
	__u64 file = (__u16)hotspot_word(w, l->pool_source_file_name_index != ABSENT
						    ? pool + l->pool_source_file_name_index
						    : holder + l->klass_source_file_name_index);

	pool += l->pool_header_size;
	if (hotspot_symbol(w, PART_NAME,
			   hotspot_word(w, pool + 8ULL * (__u16)member(w, l->const_name_index))) &&
	    hotspot_symbol(w, PART_CLASS, hotspot_word(w, holder + l->klass_name)) &&
	    (!file || hotspot_symbol(w, PART_FILE, hotspot_word(w, pool + 8 * file))))
		end_function(w);
	return (int)add_frame(w, position);
}

/* Takes a number in HotSpot's compressed form from the block. From Java 20, no byte is zero. */
__noinline int hotspot_number(struct walk *w)
{
	__u32 sum = 0;

	for (int i = 0; w && i < 5; i++) {
		__u8 byte = ((const __u8 *)w->block)[w->java.at++ % BLOCK];

		sum += (__u32)(byte - (w->runtime.minor_version >= 20)) << 6 * i;
		if (byte < 192)
			break;
	}
	return (int)sum;
}

/* Appends one scope, and returns the offset of its caller's. */
__noinline int hotspot_scope(struct walk *w, __u32 which, __u64 address)
{
	if (!w)
		return 0;
	struct scopes *scopes = &w->java.scopes[which % 2];
	struct scope *scope = &scopes->at[scopes->depth++ % MAX_SITE_FRAMES];

	spend(w, 4);
	read_block(w, address, 16);
	w->java.at = 0;
	int caller = hotspot_number(w);

	scope->method = (__u16)hotspot_number(w);
	scope->position = (__u16)hotspot_number(w);
	scopes->is_safepoint |= hotspot_number(w) != 0; /* only a safepoint describes variables */
	return caller;
}

static __always_inline __u64 hotspot_scopes_base(const struct walk *w)
{
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;

	return l->nmethod_immutable_data == ABSENT
		       ? w->java.blob.at
		       : read_word(w->java.blob.at + l->nmethod_immutable_data);
}

/* Reads the scopes of the PcDesc at `entry`. It has none if it only marks an end of the table. */
__noinline int hotspot_read_scopes(struct walk *w, __u32 which, __u64 entry)
{
	if (!w)
		return 0;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	struct scopes *scopes = &w->java.scopes[which % 2];
	__u64 blob = w->java.blob.at;
	__u64 data =
		l->nmethod_scopes_data_begin != ABSENT
			? read_word(blob + l->nmethod_scopes_data_begin)
			: hotspot_scopes_base(w) + read_int(blob + l->nmethod_scopes_data_offset);
	__u32 offset = read_int(entry + l->pc_desc_scope_decode_offset);

	scopes->depth = scopes->is_safepoint = 0;
	for (int i = 0; i < MAX_SITE_FRAMES && offset; i++)
		offset = (__u32)hotspot_scope(w, which, data + offset);
	if (offset)
		scopes->depth = 0;
	return 0;
}

/* Sets `last_code` to the first PcDesc at or after an offset in the code. */
__noinline int hotspot_find_pc_desc(struct walk *w, __s32 offset)
{
	if (!w)
		return 0;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	__u64 blob = w->java.blob.at;
	__u32 start = read_int(blob + l->nmethod_scopes_pcs_offset);
	__u32 end = read_int(blob + (l->nmethod_immutable_data == ABSENT
					     ? l->nmethod_dependencies_offset
					     : l->nmethod_scopes_data_offset));

	w->last_code = hotspot_scopes_base(w) + start;
	w->limit = (end - start) / l->pc_desc_size;
	for (int i = 0; i < 20 && w->limit > 1; i++) {
		__u64 half = w->limit / 2;
		__s64 before = (__s32)read_int(w->last_code + (half - 1) * l->pc_desc_size);

		w->last_code += half * l->pc_desc_size & (__u64)((before - offset) >> 63);
		w->limit -= half;
	}
	return (int)read_int(w->last_code);
}

/* Returns how many of the innermost scopes of the first list are not in the second. */
__noinline int hotspot_unshared_scopes(struct walk *w)
{
	if (!w)
		return 0;
	const struct scopes *ours = &w->java.scopes[0];
	const struct scopes *other = &w->java.scopes[1];

	for (__u32 i = 1; i < MAX_SITE_FRAMES; i++) {
		if (i >= ours->depth || i >= other->depth)
			return (int)(ours->depth - i);
		const struct scope *a = &ours->at[(ours->depth - i) % MAX_SITE_FRAMES];
		const struct scope *b = &other->at[(other->depth - i) % MAX_SITE_FRAMES];

		if (a->position != b->position ||
		    ours->at[(ours->depth - i - 1) % MAX_SITE_FRAMES].method !=
			    other->at[(other->depth - i - 1) % MAX_SITE_FRAMES].method)
			return (int)(ours->depth - i);
	}
	return 0;
}

static __always_inline bool hotspot_is_poll(__u64 address)
{
	__u32 code = read_int(address);

	if (!is_x86())
		return (code & 0xffc0001f) == 0xb940001f; /* ldr wzr */
	code >>= (code & 0xf0) == 0x40 ? 8 : 0;
	return (code & 0xff) == 0x85 && (code & 0xc000) != 0xc000; /* test, with memory */
}

/* Between safepoints, HotSpot by default records nothing. An inlined method is then named only if
 * it holds the safepoints on both sides, or the poll that ends the loop. Returns how many scopes
 * to leave out. */
__noinline int hotspot_unproved_scopes(struct walk *w, __u64 next_address)
{
	if (!w || !w->java.scopes[0].is_safepoint || hotspot_is_poll(next_address))
		return 0;
	hotspot_read_scopes(w, 1, w->last_code - w->runtime.layout.hotspot.pc_desc_size);
	return w->java.scopes[1].depth && !w->java.scopes[1].is_safepoint
		       ? 0
		       : hotspot_unshared_scopes(w);
}

static __always_inline __u64 hotspot_blob_method(const struct walk *w)
{
	return read_word(w->java.blob.at + w->runtime.layout.hotspot.nmethod_method);
}

/* Adds the frames of the compiled method in the walk's blob. Returns false if the address must be
 * that of a safepoint, and is not. */
__noinline int hotspot_add_inlined(struct walk *w, __u64 address)
{
	if (!w)
		return false;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	const struct scopes *scopes = &w->java.scopes[0];
	__u64 blob = w->java.blob.at;
	__s32 offset = (__s32)(address - w->java.blob.code);
	__s32 next = hotspot_find_pc_desc(w, offset + (w->java.address_kind == ADDRESS_SAMPLED));

	hotspot_read_scopes(w, 0, w->last_code);
	if (w->java.address_kind == ADDRESS_RETURN && (next != offset || !scopes->depth))
		return false;
	w->lacks_definitions |= next != offset; /* a site proves that an address is a safepoint */
	if (!scopes->depth)
		return hotspot_add_method(w, hotspot_blob_method(w), -1) == GO_ON;
	w->limit = next == offset
			   ? 0
			   : (__u32)hotspot_unproved_scopes(w, w->java.blob.code + (__u32)next);
	w->outer = l->nmethod_metadata_offset != ABSENT
			   ? blob + read_int(blob + l->nmethod_metadata_offset)
			   : read_word(blob + l->blob_mutable_data) +
				     read_int(blob + l->blob_relocation_size);
	for (int i = 0; i < MAX_SITE_FRAMES && w->limit < scopes->depth; i++) {
		const struct scope *scope = &scopes->at[w->limit++ % MAX_SITE_FRAMES];

		if (hotspot_add_method(w, read_word(w->outer + 8ULL * scope->method - 8),
				       scope->position - 1) != GO_ON)
			return false;
	}
	return true;
}
