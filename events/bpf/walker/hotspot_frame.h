/* Finds the caller of one of HotSpot's frames. That is exact at a call. At the sampled instruction,
 * the frame may be half built, so there it is a guess that the next steps must prove. */
#pragma once

#include "events/bpf/walker/hotspot_code.h"

/* The words of an interpreted frame, counted from its frame pointer. */
#define FRAME_CALLER_SP (-1)
#define FRAME_METHOD (-3)
#define FRAME_FIRST_BYTECODE                                                \
	(-7) /* where the address in the bytecode is depends on the version \
	      */
#define FRAME_LAST_BYTECODE (-9)

#define STEPS_TO_PROVE 3
#define LARGEST_STUB_FRAME 1024
#define SEARCHED_WORDS 96

static __always_inline __u64 frame_word(const struct walk *w, int number)
{
	return w->block[number - FRAME_LAST_BYTECODE];
}

static __always_inline void hotspot_guess(struct walk *w)
{
	if (!w->java.unproved_steps)
		w->java.proved_frames = w->count;
	w->java.unproved_steps = STEPS_TO_PROVE;
}

/* Goes to the caller whose return address lies just below `sp`, and its frame pointer below that.
 */
static __always_inline void hotspot_pop(struct walk *w, __u64 sp)
{
	__u64 record[2];

	read_user(record, sp - sizeof(record), sizeof(record));
	w->frame = record[0];
	w->pc = code_address(record[1]);
	w->java.sp = sp;
}

/* Goes to the caller of code that has no frame. */
static __always_inline void hotspot_return(struct walk *w, __u64 sp)
{
	w->pc = code_address(is_x86() ? read_word(sp) : w->registers.link);
	w->java.sp = is_x86() ? sp + 8 : sp;
}

__noinline int hotspot_is_return_address(struct walk *w, __u64 address)
{
	if (!w || !hotspot_is_generated(w, address) || !spend(w, EFFORT_OF_READ))
		return false;
	__u64 code = read_word(address - 8);

	if (hotspot_is_interpreter(w, address))
		return true;
	if (!is_x86()) /* bl or blr */
		return code >> 58 == 0x25 || (code >> 32 & 0xfffffc1f) == 0xd63f0000;
	return (code >> 24 & 0xff) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff;
}

/* Returns how many words above `from` the first return address lies, or `words` if none does. */
__noinline int hotspot_search_stack(struct walk *w, __u64 from, __u32 words)
{
	__u32 i = 0;

	if (w)
		spend(w, 2 * SEARCHED_WORDS);
	while (i < SEARCHED_WORDS && i < words &&
	       !hotspot_is_return_address(w, code_address(read_word(from + 8ULL * i))))
		i++;
	return (int)i;
}

/* Reads the interpreted frame at `fp` into the block. Returns its place in the bytecode, which is
 * `address` if that lies there; or -1 if this is no such frame. */
__noinline int hotspot_read_interpreted(struct walk *w, __u64 fp, __u64 address)
{
	if (!w || !is_on_this_stack(w, fp))
		return -1;
	const struct hotspot_layout *l = &w->runtime.layout.hotspot;

	read_block(w, fp - 8ULL * -FRAME_LAST_BYTECODE, 8 * (1 - FRAME_LAST_BYTECODE));
	__u64 constant = read_word(frame_word(w, FRAME_METHOD) + l->method_const_method);
	__u64 code = constant + l->const_header_size;
	__u64 size = (__u16)read_int(constant + l->const_code_size);

	if (address - code < size)
		return (int)(address - code);
	for (int i = FRAME_FIRST_BYTECODE; i >= FRAME_LAST_BYTECODE; i--) {
		if (frame_word(w, i) - code < size)
			return (int)(frame_word(w, i) - code);
	}
	/* A native method has no bytecode. */
	return !size && read_word(constant + l->const_constants) &&
			       frame_word(w, FRAME_CALLER_SP) - fp < 1 << 20
		       ? 0
		       : -1;
}

/* Leaves the frame of a compiled method that was sampled. Its size is a multiple of 16. */
__noinline int hotspot_leave_x86(struct walk *w)
{
	if (!w)
		return 0;
	__u64 sp = w->java.sp;
	__u64 fp = w->frame;
	__u32 code = read_int(w->pc) & 0xffffff;
	bool is_prologue = (__s32)(w->pc - w->java.blob.code) < w->java.blob.frame_complete;
	bool has_pushed = code == 0xec8348 || code == 0xec8148 || /* sub from rsp */
			  code == 0xec8b48 || code == 0xe58948;	  /* mov rsp to rbp */

	if (sp % 16 && hotspot_is_return_address(w, read_word(sp))) {
		hotspot_return(w, sp);
	} else if ((code & 0xff) == 0x5d || (is_prologue && has_pushed)) { /* pop rbp */
		hotspot_pop(w, sp + 16);
	} else {
		hotspot_pop(w, sp + sp % 16 + (__u32)w->java.blob.frame_size);
		if (is_prologue && (code & 0x3fffff) == 0x2c8948) /* it is about to save rbp */
			w->frame = fp;
	}
	return 0;
}

/* The next instructions tell how much of the frame stands. */
__noinline int hotspot_leave_arm64(struct walk *w)
{
	if (!w)
		return 0;
	bool is_prologue = (__s32)(w->pc - w->java.blob.code) < w->java.blob.frame_complete;
	__u64 sp = w->java.sp;
	__u64 whole = sp + (__u32)w->java.blob.frame_size;

	read_block(w, w->pc, 32);
	for (__u16 i = 0; i < 8; i++) {
		__u32 code = (__u32)member(w, 4 * i);
		bool moves_sp = (code & 0xbf8003ff) == 0x910003ff; /* add or sub */
		bool is_push = (code & 0xffc07fff) == 0xa9807bfd;
		bool is_save = (code & 0xffc07fff) == 0xa9007bfd;
		bool is_load = (code & 0xfe407fff) == 0xa8407bfd;

		if (is_load)
			break;
		if (is_prologue && (is_push || moves_sp)) {
			if (moves_sp && (read_int(w->pc + 4ULL * i + 4) & 0xffc07fff) != 0xa9007bfd)
				hotspot_pop(w, sp + 16); /* a large frame, whose record is pushed */
			else
				hotspot_return(w, sp);
			return 0;
		}
		if ((is_prologue && is_save) || (!i && moves_sp) || code == 0xd65f03c0) {
			hotspot_return(w, code == 0xd65f03c0 ? sp : whole);
			return 0;
		}
		if ((code & 0x7c000000) == 0x14000000) /* b or bl */
			break;
	}
	hotspot_pop(w, whole);
	return 0;
}

/* That stub has one more word between its frame pointer and its return address. */
static __always_inline void hotspot_leave_barrier(struct walk *w)
{
	__u64 fp = read_word(w->frame);

	hotspot_pop(w, w->frame + 24);
	w->frame = fp;
}

/* Leaves a stub that was sampled, or whose frame has no known size. Most keep a frame pointer. */
__noinline int hotspot_leave_stub(struct walk *w)
{
	if (!w)
		return 0;
	const struct blob *blob = &w->java.blob;
	bool is_sampled = w->java.address_kind == ADDRESS_SAMPLED;
	__u64 sp = w->java.sp;
	__u64 top = read_word(sp);

	if (is_x86() && is_sampled && (sp % 16 || hotspot_is_interpreter(w, top)) &&
	    hotspot_is_return_address(w, top))
		hotspot_return(w, sp);
	else if (w->frame - sp < LARGEST_STUB_FRAME &&
		 hotspot_is_return_address(w, code_address(read_word(w->frame + 8))) &&
		 hotspot_read_interpreted(w, w->frame, 0) < 0)
		hotspot_pop(w, w->frame + 16);
	else if (is_x86() && read_word(w->frame + 8) == ~0ULL) /* a method's entry barrier */
		hotspot_leave_barrier(w);
	else if (blob->frame_size > 0 && (__s32)(w->pc - blob->code) >= blob->frame_complete)
		hotspot_pop(w, sp + (__u32)blob->frame_size);
	else
		hotspot_return(w,
			       is_x86() ? sp + 8ULL * (__u32)hotspot_search_stack(w, sp, 16) : sp);
	return 0;
}

/* The interpreter was sampled as it entered or left a method, so the frame pointer may be that of
 * some caller further out. Returns false if the walk goes on at that frame. */
__noinline int hotspot_leave_transition(struct walk *w)
{
	if (!w)
		return false;
	__u64 sp = w->java.sp;
	__u64 fp = w->frame;
	__u64 caller_sp = w->registers.java_bytecode; /* that register has both uses */
	__u32 words = (__u32)at_most((fp - sp) / 8, SEARCHED_WORDS);

	if (words < -FRAME_LAST_BYTECODE) { /* the frame is being filled */
		hotspot_pop(w, fp + 16);
		w->java.sp = words ? read_word(fp - 8) : caller_sp;
		return true;
	}
	__u32 found = (__u32)hotspot_search_stack(w, sp, words);
	__u64 pc = code_address(is_x86() ? read_word(sp + 8ULL * found) : w->registers.link);

	if (found == words && words < SEARCHED_WORDS && is_x86())
		return false;
	w->pc = pc;
	w->java.sp = is_on_this_stack(w, caller_sp) ? caller_sp : sp + 8ULL * found + 8;
	return true;
}
