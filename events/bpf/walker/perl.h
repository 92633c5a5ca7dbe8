/* Walks the contexts of Perl. In the walk, `outer` is the stack of contexts, `limit`
 * is how many of its contexts remain, and `frame` is the statement that the next frame executes. */
#pragma once

#include "events/bpf/walker/walk.h"

#define PERL_TYPE_MASK 0xf
/* Where Itop_env lies depends on the build, and was from 744 to 776 in those that we know. */
#define PERL_HANDLER_FROM 696
#define PERL_HANDLER_RANGE 128
#define MAX_CONTEXTS (1 << 24)
#define PERL_FILE_PREFIX 2 /* the name of a file's glob starts with "_<" */

static __always_inline void perl_enter_stack(struct walk *w, __u64 stack)
{
	w->outer = stack;
	w->limit = stack ? read_int(stack + w->runtime.layout.perl.stack_top) + 1U : 0;
}

/* Without threads, Perl keeps its state in variables, and `interpreter` is the statement. */
static __always_inline bool perl_enter(struct walk *w, __u64 interpreter)
{
	const struct perl_layout *l = &w->runtime.layout.perl;
	bool has_threads = l->interpreter_statement != ABSENT;

	w->frame = has_threads ? read_word(interpreter + l->interpreter_statement) : interpreter;
	perl_enter_stack(w,
			 read_word(has_threads ? interpreter + l->interpreter_stack : w->roots[1]));
	return w->frame && w->outer && w->limit < MAX_CONTEXTS;
}

/* Each further thread has its own interpreter, whose Itop_env points into that thread's stack. */
__noinline int perl_begin(struct walk *w, __u64 interpreter)
{
	bool is_ours = false;

	if (!w || w->runtime.layout.perl.interpreter_statement == ABSENT)
		return false;
	read_block(w, interpreter + PERL_HANDLER_FROM, PERL_HANDLER_RANGE);
	for (__u16 at = 0; at < PERL_HANDLER_RANGE; at += 8)
		is_ours |= is_on_this_stack(w, member(w, at));
	if (is_ours)
		w->thread = interpreter;
	return is_ours && perl_enter(w, interpreter);
}

static __always_inline struct part perl_key(const struct perl_layout *l, __u64 key)
{
	return (struct part){ key + l->key_data, key ? read_int(key + l->key_length) : 0 };
}

__noinline int perl_package(struct walk *w, __u64 stash)
{
	if (!w || !stash)
		return false;
	const struct perl_layout *l = &w->runtime.layout.perl;
	__u64 body = read_word(stash + l->value_body);
	__u64 extra = l->stash_extra != ABSENT ? body + l->stash_extra
					       : read_word(stash + l->value_array) +
							 8 * (read_word(body + l->stash_max) + 1);
	__u64 name = read_word(extra + l->extra_name);

	w->parts[PART_CLASS] =
		perl_key(l, read_int(extra + l->extra_name_count) ? read_word(name) : name);
	return true;
}

/* Fills in the name of a subroutine. Returns DONE if it has not been entered yet. */
__noinline int perl_name(struct walk *w, __u64 sub)
{
	if (!w)
		return BROKEN;
	const struct perl_layout *l = &w->runtime.layout.perl;

	read_block(w, sub, l->value_flags);
	if ((__u8)member(w, l->value_flags) != l->code_type ||
	    !read_block(w, member(w, l->value_body), later(l->code_flags, l->code_depth)) ||
	    (__s32)member(w, l->code_depth) <= 0)
		return DONE;
	__u64 name = member(w, l->code_glob);
	__u64 stash = member(w, l->code_stash);

	if (!(member(w, l->code_flags) >> l->code_named_bit & 1)) {
		read_block(w, read_word(name + l->value_body), later(l->glob_name, l->glob_stash));
		name = member(w, l->glob_name);
		stash = member(w, l->glob_stash);
	}
	w->parts[PART_NAME] = perl_key(l, name);
	perl_package(w, stash);
	return w->parts[PART_NAME].size ? GO_ON : BROKEN;
}

/* Adds a frame at the current statement, in the function that has been begun. */
__noinline int perl_add(struct walk *w)
{
	if (!w)
		return BROKEN;
	const struct perl_layout *l = &w->runtime.layout.perl;
	struct part *file = &w->parts[PART_FILE];

	if (l->statement_file != ABSENT) {
		file->address = read_word(w->frame + l->statement_file);
		long size = read_user_text(w->definition.bytes, file->address, LONGEST_TEXT);

		file->size = size > 0 ? (__u64)size - 1 : 0;
	} else {
		__u64 glob = read_word(w->frame + l->statement_file_glob);

		*file = perl_key(l, read_word(read_word(glob + l->value_body) + l->glob_name));
		file->address += PERL_FILE_PREFIX;
		file->size -= at_most(file->size, PERL_FILE_PREFIX);
	}
	if (!file->size)
		return BROKEN;
	end_function(w);
	return (int)add_frame(w, (__s32)read_int(w->frame + l->statement_line));
}

__noinline int perl_step(struct walk *w)
{
	if (!w)
		return BROKEN;
	const struct perl_layout *l = &w->runtime.layout.perl;

	begin_function(w, 0);
	if (!w->outer)
		return perl_add(w) == GO_ON ? DONE : BROKEN;
	if (!w->limit) {
		perl_enter_stack(w, read_word(w->outer + l->stack_previous));
		return GO_ON;
	}
	if (!read_block(w, read_word(w->outer + l->stack_contexts) + --w->limit * l->context_size,
			l->context_sub))
		return BROKEN;
	__u8 type = (__u8)member(w, l->context_type);
	bool is_sub = (type & PERL_TYPE_MASK) == l->sub_type;
	__u64 caller = member(w, l->context_statement);
	bool ends_run = !member(w, l->context_return);

	if (!is_sub && ((type & PERL_TYPE_MASK) != l->eval_type || (type & l->eval_block_mask)))
		return GO_ON;
	/* Before the first statement of a call and after its last, the caller's is current. */
	if (!w->count && !w->last_code && caller == w->frame) {
		w->last_code = caller;
		return GO_ON;
	}
	int found = is_sub ? perl_name(w, member(w, l->context_sub)) : GO_ON;

	if (found != GO_ON)
		return found == DONE && !w->count ? GO_ON : BROKEN;
	w->definition.head.without_name = is_sub ? NAMELESS_MAIN : NAMELESS_EVAL;
	if (perl_add(w) != GO_ON)
		return BROKEN;
	if (ends_run)
		end_run(w, 0);
	w->frame = caller;
	return GO_ON;
}
