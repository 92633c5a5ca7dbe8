/* Walks the frames of V8, which all keep a frame pointer. In the walk, `frame` is that pointer,
 * `thread` is the function of optimised code, and `outer` is a position in it. */
#pragma once

#include "events/bpf/walker/site.h"
#include "events/bpf/walker/v8_code.h"

#define V8_FUNCTION_TYPES 17 /* follow that of a plain function */
#define V8_ENTRY 2	     /* the markers of frames in which native code calls JavaScript */
#define V8_CONSTRUCT_ENTRY 4
#define V8_LARGEST_MARKER 128
#define V8_MOST_ARGUMENTS (1 << 20)
#define V8_ENTRY_WORDS 32
#define V8_NATIVE_DEPTH 256
#define LARGEST_FRAME (1 << 16)
#define SEARCHED_STACK_WORDS 512

/* The words of a frame, from the lowest that is read. */
struct v8_frame {
	__u64 bytecode_offset, bytecodes, argument_count;
	__u64 function; /* in an exit frame, the stack pointer at the call */
	__u64 context;	/* or a marker, which is even */
	__u64 caller, return_address;
};

static __always_inline bool v8_read_frame(const struct walk *w, __u64 fp, struct v8_frame *out)
{
	return is_on_this_stack(w, fp) &&
	       read_user(out, fp - __builtin_offsetof(struct v8_frame, caller), sizeof(*out));
}

/* Whether this is a frame through which V8 has called native code. */
__noinline int v8_is_exit(struct walk *w, __u64 fp)
{
	struct v8_frame frame;

	return w && v8_read_frame(w, fp, &frame) && frame.context % 2 == 0 &&
	       frame.context > V8_CONSTRUCT_ENTRY && frame.context < V8_LARGEST_MARKER &&
	       fp - frame.function - 1 < 4096 && frame.caller > fp &&
	       is_on_this_stack(w, frame.caller);
}

/* An entry frame has saved the address of the exit frame before it, so the native frames between
 * them need no frame pointers. */
__noinline int v8_leave_entry(struct walk *w)
{
	if (!w)
		return BROKEN;
	__u64 entry = w->frame;

	w->frame = ~0ULL;
	read_block(w, entry - 8ULL * V8_ENTRY_WORDS, 8 * V8_ENTRY_WORDS - 8);
	for (int i = 0; i < V8_ENTRY_WORDS; i++) {
		if (w->block[i] - entry < w->frame - entry && v8_is_exit(w, w->block[i]))
			w->frame = w->block[i];
	}
	return w->frame == ~0ULL ? DONE : GO_ON;
}

static long v8_seek_exit(__u32 number, struct walk **context)
{
	struct walk *w = *context;

	w->frame = w->stack_pointer + 8ULL * number;
	__u64 caller = ((const __u64 *)w->definition.bytes)[number % SEARCHED_STACK_WORDS];

	w->outcome = caller - w->frame - 1 < LARGEST_FRAME && v8_is_exit(w, w->frame);
	long is_found = w->outcome;

	/* Newer versions of clang know that it is 0 or 1, but the verifier must see the comparison.
	 */
	barrier_var(is_found);
	return is_found != 0;
}

/* Native code that was sampled may use the frame pointer's register for something else. */
__noinline int v8_search_stack(struct walk *w)
{
	struct walk *context = w;

	if (!w)
		return BROKEN;
	__u64 size = at_most(w->stack_in_use, 8ULL * SEARCHED_STACK_WORDS);

	w->outcome = false;
	w->v8.native_steps = V8_NATIVE_DEPTH / 2;
	if (read_user(w->definition.bytes, w->stack_pointer, size))
		bpf_loop((__u32)size / 8, v8_seek_exit, &context, 0);
	return w->outcome ? GO_ON : DONE;
}

static __always_inline bool v8_begin(struct walk *w)
{
	w->pc = w->registers.pc;
	w->frame = w->registers.frame_pointer;
	w->v8.function_map = w->v8.shared_map = 0;
	w->v8.native_steps = 0;
	return true;
}

/* Returns whether this is a function with a script. Its SharedFunctionInfo is then in the block. */
__noinline int v8_read_function(struct walk *w, __u64 function)
{
	if (!w)
		return false;
	const struct v8_layout *l = &w->runtime.layout.v8;
	__u64 map = v8_load(w, function, l->function_shared);

	if (map != w->v8.function_map &&
	    (__u16)(v8_type_in_map(map) - l->function_type) >= V8_FUNCTION_TYPES)
		return false;
	w->v8.function_map = map;
	map = v8_load(w, member(w, l->function_shared), later(l->shared_name, l->shared_script));
	if (map != w->v8.shared_map && v8_type_in_map(map) != l->shared_type)
		return false;
	w->v8.shared_map = map;
	w->v8.shared = w->v8.object + 1;
	return member(w, V8_SHARED_DATA) % 2 != 0;
}

/* Whether the frame's function has this bytecode, directly or in its baseline code. */
static __always_inline bool v8_has_bytecode(const struct walk *w, __u64 bytecodes)
{
	__u64 data = v8_field(w->v8.shared, V8_SHARED_DATA);

	return data == bytecodes ||
	       v8_field(data, w->runtime.layout.v8.code_deoptimization_data) == bytecodes;
}

/* Adds the frames for an address in machine code, if that belongs to the frame's function. */
__noinline int v8_add_compiled(struct walk *w, __u64 address)
{
	if (!w || !v8_find_code(w, address))
		return false;
	__s32 offset = (__s32)(address - w->v8.code_start);

	if (!v8_find_optimised(w))
		return v8_has_bytecode(w, w->v8.code_data) &&
		       v8_add_function(w, w->v8.shared,
				       v8_bytecode_position(w, w->v8.code_data,
							    v8_baseline_bytecode(w, offset + 1))) ==
			       GO_ON;
	w->thread = w->v8.found;
	if (w->thread != w->v8.shared) {
		/* The sampled function has not built its frame yet, or has taken it down. */
		if (address == w->registers.pc)
			v8_add_function(w, w->thread, -1);
		return false;
	}
	v8_find_position(w, w->v8.code_positions, offset);
	w->outer = w->v8.found;
	return true;
}

/* Whether the interpreter is running this frame just now. The frame's own offset in the bytecode is
 * brought up to date only for a call. */
static __always_inline bool v8_is_in_registers(const struct walk *w, const struct v8_frame *frame)
{
	return !w->count && w->v8.native_steps < 2 &&
	       w->registers.v8_bytecodes == frame->bytecodes && w->registers.v8_offset < 1 << 24;
}

static __always_inline __s32 v8_interpreted_position(struct walk *w, const struct v8_frame *frame)
{
	__s32 offset = v8_is_in_registers(w, frame) ? (__s32)w->registers.v8_offset
						    : v8_integer(frame->bytecode_offset);
	__s32 position =
		frame->bytecode_offset % 2 || !v8_has_bytecode(w, frame->bytecodes)
			? -1
			: v8_bytecode_position(w, frame->bytecodes,
					       offset + 1 - w->runtime.layout.v8.bytecode_data);

	w->lacks_definitions |= position < 0;
	return position;
}

static __always_inline bool v8_is_object(__u64 word)
{
	return v8_may_be_pointer(word) && v8_may_be_pointer(read_word(word - 1));
}

static __always_inline bool v8_add_frames(struct walk *w, const struct v8_frame *frame,
					  bool is_sampled)
{
	__u32 first = w->count;
	bool is_compiled;

	w->thread = 0;
	if (!is_sampled) {
		is_compiled = v8_add_compiled(w, w->pc - 1);
	} else {
		/* Many builtins have no frame, and leave the address of their call on top. */
		__u64 top =
			code_address(is_x86() ? read_word(w->stack_pointer) : w->registers.link);

		is_compiled = v8_add_compiled(w, w->pc) ||
			      (!v8_is_object(top) && v8_add_compiled(w, top - 1));
	}
	if (w->effort_left <= 0) /* what is inlined here is not known */
		return false;
	if (!is_compiled)
		return v8_add_function(w, w->v8.shared, v8_interpreted_position(w, frame)) == GO_ON;
	if (w->thread != w->v8.shared)
		return w->count > first;
	for (int i = 0; i < MAX_SITE_FRAMES && v8_add_inlined(w) == GO_ON; i++)
		continue;
	return v8_add_function(w, w->v8.shared, v8_script_offset(w->outer)) == GO_ON;
}

/* No other function has the same objects in the same script. Call it just after v8_read_function().
 */
static __always_inline __u64 v8_site_key(struct walk *w, const struct v8_frame *frame)
{
	const struct v8_layout *l = &w->runtime.layout.v8;
	__u64 key = mix(mix(mix(w->seed, w->v8.shared), member(w, l->shared_name)),
			member(w, V8_SHARED_DATA));

	key = mix(mix(key, v8_field(member(w, l->shared_script), l->script_id)), sampled_ids());
	if (frame->bytecodes == member(w, V8_SHARED_DATA) ||
	    (frame->bytecode_offset % 2 == 0 && v8_has_bytecode(w, frame->bytecodes)))
		key = mix(key, frame->bytecode_offset);
	/* The function may be compiled again at this address. */
	read_user(w->block, w->pc - 16, 16);
	return site_key(w, mix(mix(mix(key, w->pc), w->block[0]), w->block[1]));
}

__noinline int v8_step(struct walk *w)
{
	struct v8_frame frame;

	if (!w)
		return BROKEN;
	bool is_sampled = w->frame == w->registers.frame_pointer && w->pc == w->registers.pc;
	__u32 first = w->count;

	if (!v8_read_frame(w, w->frame, &frame) || frame.caller <= w->frame)
		return w->count ? BROKEN : w->v8.native_steps < 4 ? v8_search_stack(w) : DONE;
	if (w->frame - w->stack_pointer < 24) /* it is being built, and its words are old ones */
		frame.context = 0;
	if (w->count && (frame.context == V8_ENTRY || frame.context == V8_CONSTRUCT_ENTRY))
		return v8_leave_entry(w);
	__u32 failed_reads = w->failed_reads;

	if ((frame.context & 1) && frame.argument_count < V8_MOST_ARGUMENTS &&
	    v8_read_function(w, frame.function)) {
		__u64 key =
			is_sampled || v8_is_in_registers(w, &frame) ? 0 : v8_site_key(w, &frame);

		if (!w->count) /* native code may have such words in its frame */
			note_guess(w);
		if (!key || !add_known_site(w, key)) {
			if (!v8_add_frames(w, &frame, is_sampled))
				return BROKEN;
			if (key)
				end_site(w, key, first);
		}
		last_frame(w)->run = run_of_address(w->pc);
	} else if (w->count && w->failed_reads != failed_reads && add_nameless_frame(w) == GO_ON) {
		last_frame(w)->run = run_of_address(w->pc);
	}
	if (!w->count) /* the words of a native frame lead anywhere */
		w->out.stack.absent = 0;
	w->pc = code_address(frame.return_address);
	w->frame = frame.caller;
	return w->count || ++w->v8.native_steps < V8_NATIVE_DEPTH ? GO_ON : DONE;
}
