/* Walks the frames of Ruby. In the walk, `outer` is the main thread during the search for the
 * thread, and `limit` is the end of the stack of control frames. */
#pragma once

#include "events/bpf/walker/walk.h"

/* These have been the same in every version. */
enum ruby_type {
	RUBY_CLASS = 2,
	RUBY_MODULE = 3,
	RUBY_STRING = 5,
	RUBY_ARRAY = 7,
	RUBY_INTERNAL = 0x1a,
};

#define RUBY_FROZEN (1 << 11)
#define RUBY_ENCODING_BIT 22
#define RUBY_UTF_8 1
#define RUBY_IS_LOCAL 0x2 /* the flags of an environment */
#define RUBY_FINISHES 0x20
#define RUBY_IS_C 0x80
#define RUBY_MAGIC 0x7fff0001
#define RUBY_DUMMY 0x79990001
#define RUBY_TOP_LEVEL 0 /* the kinds of bytecode */
#define RUBY_MAIN 7
#define RUBY_NESTED_BLOCKS 16

/* The index of lines has 9 ranks of 7 bits in each of its first words, and then blocks of bits. */
#define RUBY_DIRECT_POSITIONS 54
#define RUBY_BLOCK_POSITIONS 512

struct ruby_line_block {
	__u64 rank, small_ranks, bits[RUBY_BLOCK_POSITIONS / 64];
};

static __always_inline __u64 ruby_type(__u64 flags)
{
	return flags & 0x1f;
}

static __always_inline bool ruby_is_internal(__u64 flags, __u16 kind)
{
	return ruby_type(flags) == RUBY_INTERNAL && (flags >> 12 & 15) == kind;
}

static __always_inline __u64 ruby_follow(__u64 from, const __u16 path[RUBY_PATH_STEPS])
{
	for (int i = 0; i < RUBY_PATH_STEPS && path[i] != ABSENT; i++)
		from = read_word(from + path[i]);
	return from;
}

__noinline int ruby_begin(struct walk *w, __u64 thread)
{
	if (!w)
		return false;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	if (!is_this_thread(w, ruby_follow(thread, l->thread_id)) ||
	    read_word(thread + l->thread_vm) != read_word(w->roots[0]))
		return false;
	read_block(w, read_word(thread + l->thread_context),
		   later(later(l->context_stack, l->context_stack_size), l->context_frame));
	w->frame = member(w, l->context_frame);
	w->limit = member(w, l->context_stack) + 8 * member(w, l->context_stack_size);
	if (!w->frame || w->frame >= w->limit) /* it has ended, and another has its native thread */
		return false;
	w->thread = thread;
	return true;
}

__noinline int ruby_seek(struct walk *w)
{
	if (!w)
		return BROKEN;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	if (w->thread) {
		w->thread = read_word(w->thread + l->thread_node) - l->thread_node;
		if (w->thread == w->outer)
			return BROKEN;
	} else {
		w->thread = w->outer = read_word(read_word(w->roots[0]) + l->vm_main_thread);
	}
	return !w->thread ? BROKEN : ruby_begin(w, w->thread) ? DONE : GO_ON;
}

/* Fills in a part, if `string` is a string that has all of the `flags`. */
__noinline int ruby_string(struct walk *w, __u32 part, __u64 string, __u32 flags)
{
	if (!w)
		return false;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	read_block(w, string, later(l->string_length, l->string_pointer));
	__u64 has = member(w, 0);
	bool is_embedded = !(has >> l->string_heap_bit & 1);

	if (ruby_type(has) != RUBY_STRING || (has & flags) != flags)
		return false;
	w->parts[at_most(part, PART_FILE)] = (struct part){
		is_embedded ? string + l->string_embedded : member(w, l->string_pointer),
		is_embedded && l->string_length_shift != ABSENT ? has >> l->string_length_shift & 31
								: member(w, l->string_length)
	};
	return true;
}

/* Adds the class of the method whose code, or whose block, has this environment. */
__noinline int ruby_class(struct walk *w, __u64 environment)
{
	struct {
		__u64 method, outer, flags;
	} slots = { 0 };

	if (!w)
		return false;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	for (int i = 0; i < RUBY_NESTED_BLOCKS && !(slots.flags & RUBY_IS_LOCAL); i++) {
		if (!read_user(&slots, environment - 16, sizeof(slots)))
			return false;
		environment = slots.outer & ~3ULL;
	}
	__u64 method = slots.flags & RUBY_IS_LOCAL ? slots.method : 0;
	__u64 flags = method ? read_word(method) : 0;

	if (ruby_is_internal(flags, l->variables_type)) {
		method = read_word(method + l->variables_method);
		flags = read_word(method);
	}
	if (!ruby_is_internal(flags, l->method_type))
		return false;
	__u64 owner = read_word(method + l->method_owner);

	flags = read_word(owner);
	if (ruby_type(flags) == RUBY_CLASS && (flags >> l->singleton_bit & 1)) {
		w->definition.head.is_singleton = true;
		owner = ruby_follow(owner, l->class_attached);
		flags = read_word(owner);
	}
	if ((ruby_type(flags) != RUBY_CLASS && ruby_type(flags) != RUBY_MODULE) ||
	    !ruby_string(w, PART_CLASS, ruby_follow(owner, l->class_name), RUBY_FROZEN))
		return false;
	/* Before 3.3, the path leads to a program's own string if the class had no name when it got
	 * its first variable. Such a string is UTF-8, but a name that came from a symbol is not. */
	if (l->class_name[1] != ABSENT && (member(w, 0) >> RUBY_ENCODING_BIT & 127) == RUBY_UTF_8)
		w->parts[PART_CLASS].size = 0;
	return true;
}

/* Returns how many entries of the table of lines begin at or before a position in the bytecode. */
__noinline int ruby_rank(__u64 index, __u64 position)
{
	if (position < RUBY_DIRECT_POSITIONS)
		return (int)(read_word(index + position / 9 * 8) >> position % 9 * 7 & 127);
	position -= RUBY_DIRECT_POSITIONS;
	__u64 block = index + RUBY_DIRECT_POSITIONS / 9 * sizeof(__u64) +
		      position / RUBY_BLOCK_POSITIONS * sizeof(struct ruby_line_block);
	__u64 word = position % RUBY_BLOCK_POSITIONS / 64;
	__u64 before = word ? read_word(block + 8) >> (word - 1) * 9 & 511 : 0;

	return (int)(read_int(block) + before) +
	       __builtin_popcountll(read_word(block + 16 + 8 * word) << (63 - position % 64));
}

/* Call it while the body of the bytecode is in the block. */
__noinline int ruby_line(struct walk *w, __u64 pc)
{
	if (!w)
		return 0;
	const struct ruby_layout *l = &w->runtime.layout.ruby;
	__u64 position = (pc - member(w, l->body_instructions)) / 8;
	__u32 count = (__u32)member(w, l->body_line_count);

	if (position > (__u32)member(w, l->body_size))
		return 0;
	/* The pc is past the instruction that runs. */
	__u64 rank = count == 1 ? 1
				: (__u32)ruby_rank(member(w, l->body_line_index),
						   position ? position - 1 : 0);

	if (!rank || rank > count)
		return 0;
	return (int)read_int(member(w, l->body_lines) + (rank - 1) * l->line_entry_size);
}

/* Takes a path, or a pair of the path as it was given and the real one. */
__noinline int ruby_file(struct walk *w, __u64 path)
{
	if (!w)
		return false;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	if (ruby_string(w, PART_FILE, path, 0))
		return true;
	__u64 flags = member(w, 0);
	__u64 pair = flags >> l->array_embedded_bit & 1 ? path + l->array_embedded
							: read_word(path + l->array_pointer);

	return ruby_type(flags) == RUBY_ARRAY &&
	       (ruby_string(w, PART_FILE, read_word(pair + 8), 0) ||
		ruby_string(w, PART_FILE, read_word(pair), 0));
}

__noinline int ruby_step(struct walk *w)
{
	if (!w || w->frame >= w->limit)
		return DONE;
	const struct ruby_layout *l = &w->runtime.layout.ruby;

	if (!read_block(w, w->frame,
			later(later(l->frame_pc, l->frame_iseq), l->frame_environment)))
		return BROKEN;
	__u64 pc = member(w, l->frame_pc);
	__u64 code = member(w, l->frame_iseq);
	__u64 environment = member(w, l->frame_environment);
	__u64 flags = code ? read_word(environment) : RUBY_IS_C;

	w->frame += l->frame_size;
	if ((flags & RUBY_IS_C) || (flags & RUBY_MAGIC) == RUBY_DUMMY)
		return GO_ON;
	if (!read_block(w, read_word(code + l->iseq_body),
			later(l->body_line_index, l->body_line_count)))
		return BROKEN;
	__u64 label = member(w, l->body_label);
	__u64 path = member(w, l->body_path);
	__u32 kind = (__u32)member(w, 0);
	int line = ruby_line(w, pc);

	if (!w->count) /* an instruction is the address of the code that executes it */
		w->out.stack.in_loop = read_word(member(w, l->body_instructions));
	begin_function(w, (__s32)member(w, l->body_first_line) >> l->first_line_is_fixnum);
	if (!ruby_string(w, PART_NAME, label, 0) || !ruby_file(w, path))
		return BROKEN;
	ruby_class(w, environment);
	end_function(w);
	/* These labels lie in the interpreter's file, whose pages a fork has not touched yet. */
	if (!w->definition.head.key && (kind == RUBY_TOP_LEVEL || kind == RUBY_MAIN)) {
		w->definition.head.without_name =
			kind == RUBY_MAIN ? NAMELESS_MAIN : NAMELESS_REQUIRED_FILE;
		w->parts[PART_NAME].size = 0;
		end_function(w);
	}
	if (add_frame(w, line) != GO_ON)
		return BROKEN;
	if (flags & RUBY_FINISHES)
		end_run(w, 0);
	return GO_ON;
}
