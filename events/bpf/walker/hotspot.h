/* Walks the frames of HotSpot. In the walk, `frame` is the frame pointer. Each call from native
 * code into Java leaves the place of the Java frames before it, so no native frame is unwound. */
#pragma once

#include "events/bpf/walker/hotspot_frame.h"

#define MAX_LEAF_CALL_DEPTH 16

/* Whether this is the JVM's object for the sampled thread. */
__noinline int hotspot_is_thread(struct walk *w, __u64 thread)
{
	if (!w)
		return false;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	__u64 height = read_word(thread + l->thread_stack_base) - w->stack_pointer;
	__u64 size = read_word(thread + l->thread_stack_size);

	if (height > size || size % 4096 || size >> 32)
		return false;
	w->thread = thread;
	return true;
}

/* An anchor holds the last Java frame of a thread that has called native code. */
__noinline int hotspot_go_to_anchor(struct walk *w, __u64 anchor)
{
	if (!w)
		return BROKEN;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;

	if (!read_block(w, anchor, later(later(l->anchor_sp, l->anchor_pc), l->anchor_fp)))
		return BROKEN;
	__u64 sp = member(w, l->anchor_sp);

	if (!is_on_this_stack(w, sp))
		return sp ? BROKEN : DONE;
	w->java.sp = sp;
	w->pc = code_address(member(w, l->anchor_pc) ?: read_word(sp - 8));
	w->frame = member(w, l->anchor_fp);
	w->java.address_kind = ADDRESS_LEAF_CALL;
	return hotspot_is_generated(w, w->pc) ? GO_ON : BROKEN;
}

/* Some small functions are called without an anchor. Those of the JVM keep frame pointers. */
__noinline int hotspot_leave_leaf_call(struct walk *w)
{
	if (!w)
		return false;
	__u64 fp = w->frame;

	hotspot_return(w, w->java.sp);
	if ((is_x86() && w->java.sp % 16) || !hotspot_is_return_address(w, w->pc)) {
		w->pc = 0;
		for (int i = 0; i < MAX_LEAF_CALL_DEPTH && is_on_this_stack(w, fp) &&
				!hotspot_is_generated(w, w->pc);
		     i++, fp = w->frame)
			hotspot_pop(w, fp + 16);
	}
	w->java.address_kind = ADDRESS_LEAF_CALL;
	note_guess(w);
	hotspot_guess(w);
	return hotspot_is_generated(w, w->pc);
}

/* Finds the innermost Java frame. The walk's `thread` is 0 if the JVM does not know the thread. */
__noinline int hotspot_begin(struct walk *w)
{
	if (!w)
		return false;
	hotspot_load_code_cache(w);
	w->java.unproved_steps = 0;
	if (w->thread &&
	    hotspot_go_to_anchor(w, w->thread + w->runtime.layout.hotspot.thread_anchor) == GO_ON)
		return true;
	w->pc = w->registers.pc;
	w->frame = w->registers.frame_pointer;
	w->java.sp = w->stack_pointer;
	w->java.address_kind = ADDRESS_SAMPLED;
	return hotspot_is_generated(w, w->pc) || (w->thread && hotspot_leave_leaf_call(w));
}

__noinline int hotspot_step_interpreted(struct walk *w)
{
	if (!w)
		return BROKEN;
	bool is_sampled = w->java.address_kind == ADDRESS_SAMPLED;
	__u64 address = is_sampled ? w->registers.java_bytecode : 0;
	int position = hotspot_read_interpreted(w, w->frame, address);
	__u64 method = frame_word(w, FRAME_METHOD);
	__u64 caller_sp = frame_word(w, FRAME_CALLER_SP);
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;

	w->java.address_kind = ADDRESS_RETURN;
	if (is_sampled && (position < 0 || address - (__u32)position - l->const_header_size !=
						   read_word(method + l->method_const_method))) {
		hotspot_guess(w);
		if (hotspot_leave_transition(w))
			return GO_ON;
	}
	if (position < 0 || hotspot_add_method(w, method, position) != GO_ON)
		return BROKEN;
	hotspot_pop(w, w->frame + 16);
	w->java.sp = caller_sp;
	return GO_ON;
}

static __always_inline bool hotspot_add_compiled(struct walk *w)
{
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;
	__u64 blob = w->java.blob.at;
	__u64 pc = w->pc;
	__u32 first = w->count;

	if (w->java.address_kind == ADDRESS_SAMPLED)
		return hotspot_add_inlined(w, pc);
	/* The return address of a deoptimised frame leads to a stub, and the frame has the old one.
	 */
	if (pc - blob >= read_int(blob + l->nmethod_stub_offset))
		pc = read_word(w->java.sp + read_int(blob + l->nmethod_orig_pc_offset));
	__u64 key = site_key(w, mix(mix(w->seed, pc), read_int(blob + l->nmethod_compile_id)));

	if (add_known_site(w, key))
		return true;
	if (!hotspot_add_inlined(w, pc))
		return false;
	end_site(w, key, first);
	return true;
}

__noinline int hotspot_leave_blob(struct walk *w)
{
	if (!w)
		return 0;
	const struct blob *blob = &w->java.blob;
	__u32 kind = w->java.address_kind;
	__u64 end = w->java.sp + (__u32)blob->frame_size;

	if (blob->kind == BLOB_STUB && (kind == ADDRESS_SAMPLED || blob->frame_size <= 0)) {
		hotspot_guess(w);
		hotspot_leave_stub(w);
	} else if (kind == ADDRESS_SAMPLED) {
		hotspot_guess(w);
		is_x86() ? hotspot_leave_x86(w) : hotspot_leave_arm64(w);
	} else if (blob->kind == BLOB_NATIVE_WRAPPER && w->frame - end < LARGEST_STUB_FRAME) {
		/* A virtual thread's frames may have left arguments below those of its carrier. */
		hotspot_pop(w, w->frame + 16);
	} else {
		hotspot_pop(w, end);
	}
	/* Code that calls a collector's barrier saves registers below its frame. */
	if (kind != ADDRESS_RETURN && blob->kind == BLOB_COMPILED &&
	    !hotspot_is_generated(w, w->pc)) {
		hotspot_guess(w);
		hotspot_pop(w,
			    end + 8 + 8ULL * (__u32)hotspot_search_stack(w, end, SEARCHED_WORDS));
	}
	w->java.address_kind = blob->kind == BLOB_STUB ? ADDRESS_LEAF_CALL : ADDRESS_RETURN;
	return 0;
}

static __always_inline enum step hotspot_step_out(struct walk *w)
{
	if (w->pc == w->java.call_stub) {
		if (!is_on_this_stack(w, w->frame))
			return BROKEN;
		/* An empty run is one whose first method is only being entered. */
		if (!w->count || last_frame(w)->run)
			add_nameless_frame(w);
		end_run(w, w->frame);
		return (enum step)hotspot_go_to_anchor(
			w, read_word(w->frame - (is_x86() ? 48 : 64)) +
				   w->runtime.layout.hotspot.wrapper_anchor);
	}
	if (hotspot_is_interpreter(w, w->pc))
		return (enum step)hotspot_step_interpreted(w);
	if (!hotspot_read_blob(w, w->pc))
		return BROKEN;
	__u32 kind = w->java.blob.kind;

	/* Java code is never called by a stub. One that follows no call stands for the frames of a
	 * virtual thread that are still in the heap. */
	if (kind == BLOB_STUB && w->java.address_kind == ADDRESS_RETURN) {
		if (!hotspot_is_return_address(w, w->pc))
			w->java.unproved_steps = 0;
		return BROKEN;
	}
	if (kind == BLOB_COMPILED
		    ? !hotspot_add_compiled(w)
		    : kind == BLOB_NATIVE_WRAPPER &&
			      hotspot_add_method(w, hotspot_blob_method(w), -1) != GO_ON)
		return BROKEN;
	hotspot_leave_blob(w);
	return GO_ON;
}

__noinline int hotspot_step(struct walk *w)
{
	if (!w)
		return BROKEN;
	enum step outcome = hotspot_step_out(w);

	if (outcome == BROKEN && w->java.unproved_steps)
		w->count = w->java.proved_frames;
	w->java.unproved_steps -= w->java.unproved_steps > 0;
	return (int)outcome;
}
