/* Finds V8's machine code by address, and turns a place in any tier into places in scripts. */
#pragma once

#include "events/bpf/walker/v8_function.h"

#define V8_PAGE (256 << 10)
#define V8_CODE_ALIGNMENT 32
#define SEARCHED_AT_ONCE 2048
#define TABLE_ROOM 16384 /* the tables are decoded where a definition is put together */
#define V8_INLINING_ENTRY 16

static __always_inline __u8 v8_table_byte(const struct walk *w, __u32 at)
{
	return w->definition.bytes[at_most(at, TABLE_ROOM)];
}

__noinline int v8_is_header(struct walk *w, __u64 address, __u64 map)
{
	if (!w || address > w->last_code || !spend(w, EFFORT_OF_READ) ||
	    v8_type_in_map(map) != w->runtime.layout.v8.instructions_type)
		return false;
	w->v8.code_start = address + w->runtime.layout.v8.instructions_header_size;
	return true;
}

/* Looks through one piece of the page, backwards, for the header of the object with the code at
 * `last_code`. The pieces are aligned, since the memory before an object may not be there. */
static long v8_search_page(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	const struct v8_layout *l = &w->runtime.layout.v8;
	__u64 start = (w->last_code / SEARCHED_AT_ONCE - number) * SEARCHED_AT_ONCE;
	__u64 skew = -(__u64)l->instructions_header_size & (V8_CODE_ALIGNMENT - 8);

	if (!spend(w, EFFORT_OF_READ) || !read_user(w->definition.bytes, start, SEARCHED_AT_ONCE))
		return true;
	for (int at = SEARCHED_AT_ONCE - V8_CODE_ALIGNMENT; at >= 0; at -= V8_CODE_ALIGNMENT) {
		__u64 map = *(const __u64 *)(w->definition.bytes + skew + at);

		if (v8_may_be_pointer(map) && v8_is_header(w, start + skew + (__u32)at, map))
			return true;
	}
	return start % V8_PAGE == 0;
}

/* Returns false if the address is not in the machine code of a function. */
__noinline int v8_find_code(struct walk *w, __u64 address)
{
	if (!w || address - w->out.stack.bias - w->runtime.text_address < w->runtime.text_size)
		return false;
	const struct v8_layout *l = &w->runtime.layout.v8;
	struct walk *context = w;

	/* A page of the heap begins with flags, sizes and pointers. Other code hardly looks so. */
	if (!read_user(w->block, address - address % V8_PAGE, 24) ||
	    (w->block[0] | w->block[1] | w->block[2]) >> 48 || !w->block[1])
		return false;
	w->v8.code_start = 0;
	w->last_code = address;
	bpf_loop(V8_PAGE / SEARCHED_AT_ONCE, v8_search_page, &context, 0);
	__u64 code = w->v8.code_start - l->instructions_header_size + 1;

	if (!w->v8.code_start ||
	    v8_read(w, l->instructions_code == ABSENT ? code : v8_field(code, l->instructions_code),
		    l->code_deoptimization_data + 8U) == V8_NO_TYPE)
		return false;
	w->v8.code_data = member(w, l->code_deoptimization_data);
	w->v8.code_positions = member(w, l->code_deoptimization_data + 8);
	return true;
}

/* Copies up to `room` bytes of an array to the table at `to`, and returns how many. */
__noinline int v8_copy_table(struct walk *w, __u64 array, __u32 data, __u32 to, __u32 room)
{
	if (!w || v8_read(w, array, V8_ARRAY_LENGTH) == V8_NO_TYPE)
		return 0;
	__u64 size = at_most((__u32)v8_integer(member(w, V8_ARRAY_LENGTH)), room);
	bool is_read = to ? read_or_report(w, w->definition.bytes + TABLE_ROOM / 2,
					   w->v8.object + data, at_most(size, TABLE_ROOM / 2))
			  : read_or_report(w, w->definition.bytes, w->v8.object + data,
					   at_most(size, TABLE_ROOM));

	return is_read ? (int)size : 0;
}

/* Takes a number with 7 bits in each byte, and leaves it in `limit`. */
__noinline int v8_number(struct walk *w)
{
	if (!w)
		return 0;
	w->limit = 0;
	for (int i = 0; i < 8; i++) {
		__u8 byte = v8_table_byte(w, w->v8.at++);

		w->limit |= (__u64)(byte & 127) << 7 * i;
		if (byte < 128)
			break;
	}
	return 0;
}

static long v8_next_position(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	struct v8_walk *v8 = &w->v8;

	(void)number;
	v8_number(w);
	v8->offset += (__s32)(w->limit >> (w->runtime.layout.v8.position_flag_bits & 3));
	if (v8->offset > v8->wanted)
		return true;
	v8_number(w);
	v8->position += w->limit >> 1 ^ -(w->limit & 1);
	v8->found = v8->position;
	return v8->at >= v8->end || !spend(w, 1);
}

/* Sets `found` to V8's SourcePosition for an offset in the code that a table describes, or to 0. */
__noinline int v8_find_position(struct walk *w, __u64 table, __s32 offset)
{
	struct walk *context = w;

	if (!w)
		return 0;
	w->v8.end = (__u32)v8_copy_table(w, table, V8_ARRAY_DATA, 0, TABLE_ROOM);
	w->v8.at = 0;
	w->v8.offset = -1;
	w->v8.wanted = offset;
	w->v8.position = w->v8.found = 0;
	if (w->v8.end)
		bpf_loop(TABLE_ROOM / 2, v8_next_position, &context, 0);
	if (w->v8.at >= TABLE_ROOM || (w->v8.found & 1)) /* the table was cut, or it is in C++ */
		w->v8.found = 0;
	return 0;
}

static __always_inline __s32 v8_script_offset(__u64 position)
{
	return (__s32)(position >> 1 & 0x3fffffff) - 1;
}

/* Returns the offset in the script for one in an array of bytecode, or -1. */
__noinline int v8_bytecode_position(struct walk *w, __u64 bytecodes, __s32 offset)
{
	if (!w)
		return -1;
	const struct v8_layout *l = &w->runtime.layout.v8;

	if (v8_read(w, bytecodes, l->bytecode_positions) != l->bytecode_type ||
	    offset >= v8_integer(member(w, V8_ARRAY_LENGTH)) || offset < -1)
		return -1;
	v8_find_position(w, member(w, l->bytecode_positions), offset);
	return v8_script_offset(w->v8.found);
}

/* The first two kinds of bytecode widen the operands of the next. */
static long v8_next_bytecode(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	struct v8_walk *v8 = &w->v8;
	__u32 kind = v8_table_byte(w, TABLE_ROOM / 2 + v8->bytecode);
	__u32 is_prefix = kind < 2;

	(void)number;
	if (is_prefix)
		kind = (kind + 1) * w->runtime.layout.v8.bytecode_count +
		       v8_table_byte(w, TABLE_ROOM / 2 + v8->bytecode + 1);
	v8_number(w);
	v8->offset += (__s32)w->limit;
	if (v8->offset >= v8->wanted)
		return true;
	v8->bytecode +=
		is_prefix + v8->bytecode_sizes[at_most(kind, sizeof(v8->bytecode_sizes) - 1)];
	return v8->at >= v8->end || v8->bytecode >= TABLE_ROOM / 2 || !spend(w, 1);
}

/* Baseline code has a table with the length of its prologue, and of the code for each bytecode.
 * Returns the offset of the bytecode whose code ends at or after `offset`, or -2. */
__noinline int v8_baseline_bytecode(struct walk *w, __s32 offset)
{
	struct walk *context = w;

	if (!w)
		return -2;
	const struct v8_layout *l = &w->runtime.layout.v8;
	struct v8_walk *v8 = &w->v8;

	if (!l->bytecode_count ||
	    !read_or_report(w, v8->bytecode_sizes, w->roots[0],
			    at_most(3ULL * l->bytecode_count, sizeof(v8->bytecode_sizes))))
		return -2;
	v8_copy_table(w, v8->code_data, l->bytecode_data, TABLE_ROOM / 2, TABLE_ROOM / 2);
	v8->end = (__u32)v8_copy_table(w, v8->code_positions, V8_ARRAY_DATA, 0, TABLE_ROOM / 2);
	v8->at = v8->bytecode = 0;
	v8_number(w);
	v8->offset = (__s32)w->limit;
	v8->wanted = offset;
	if (v8->offset >= offset)
		return -1;
	bpf_loop(TABLE_ROOM / 2, v8_next_bytecode, &context, 0);
	return v8->offset >= offset ? (int)v8->bytecode : -2;
}

static __always_inline __u64 v8_element(__u64 array, __u64 index)
{
	return v8_field(array, V8_ARRAY_DATA + 8 * index);
}

/* Returns whether the code that was found is optimised. Then `found` is its function. */
__noinline int v8_find_optimised(struct walk *w)
{
	if (!w)
		return false;
	const struct v8_layout *l = &w->runtime.layout.v8;
	int type = v8_read(w, w->v8.code_data, V8_ARRAY_LENGTH);

	if (type == l->bytecode_type || type == V8_NO_TYPE ||
	    v8_integer(member(w, V8_ARRAY_LENGTH)) <= l->deoptimization_inlining)
		return false;
	w->v8.code_data = w->v8.object + 1;
	type = v8_read(w, v8_element(w->v8.code_data, l->deoptimization_shared), 8);
	if (type != l->shared_type) /* newer versions wrap it */
		type = v8_read(w, member(w, 8), 0);
	w->v8.found = w->v8.object + 1;
	return type == l->shared_type;
}

/* Adds the frame of one inlined function, and goes on to the place of its call. */
__noinline int v8_add_inlined(struct walk *w)
{
	struct {
		__u64 position;
		__s32 function;
	} call;

	if (!w)
		return BROKEN;
	const struct v8_layout *l = &w->runtime.layout.v8;
	__u64 position = w->outer;
	__u64 number = position >> 31 & 0xffff;

	if (!number)
		return DONE;
	if (!read_user(&call,
		       v8_element(w->v8.code_data, l->deoptimization_inlining) - 1 + V8_ARRAY_DATA +
			       (number - 1) * V8_INLINING_ENTRY,
		       sizeof(call)))
		return BROKEN;
	w->outer = call.position;
	return v8_add_function(
		w,
		call.function < 0
			? w->thread
			: v8_element(v8_element(w->v8.code_data, l->deoptimization_literals),
				     (__u32)call.function),
		v8_script_offset(position));
}
