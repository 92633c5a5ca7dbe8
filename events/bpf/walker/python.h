/* Walks the frames of CPython. In the walk, `outer` is the interpreter during the search for the
 * thread, and afterwards the innermost _PyCFrame that has not been passed. */
#pragma once

#include "events/bpf/walker/walk.h"

#define FIRST_ENTRY_OWNER 3 /* from here up, a frame only marks an entry into the loop */

/* Begins the walk at `state`, if that is the sampled thread's and it runs Python. */
__noinline int python_begin(struct walk *w, __u64 state)
{
	if (!w)
		return false;
	const struct python_layout *l = &w->runtime.layout.python;

	if (!is_this_thread(w, read_word(state + l->thread_id)))
		return false;
	__u64 cframe = l->thread_cframe == ABSENT ? 0 : read_word(state + l->thread_cframe);
	__u64 frame = read_word(l->thread_frame == ABSENT ? cframe + l->cframe_frame
							  : state + l->thread_frame);

	/* A thread has a state in each interpreter that it has entered. */
	if (!frame || (l->frame_owner != ABSENT && !read_word(frame + l->frame_previous)))
		return false;
	w->thread = state;
	w->frame = frame;
	w->outer = cframe;
	return true;
}

__noinline int python_seek(struct walk *w)
{
	if (!w)
		return BROKEN;
	const struct python_layout *l = &w->runtime.layout.python;

	if (w->thread) {
		w->thread = read_word(w->thread + l->thread_next);
	} else {
		w->outer = read_word(w->outer ? w->outer + l->interpreter_next
					      : w->roots[0] + l->runtime_interpreters);
		if (!w->outer)
			return BROKEN;
		w->thread = read_word(w->outer + l->interpreter_threads);
	}
	return w->thread && python_begin(w, w->thread) ? DONE : GO_ON;
}

__noinline int python_string(struct walk *w, __u32 number, __u64 string)
{
	if (!w)
		return false;
	const struct python_layout *l = &w->runtime.layout.python;
	__u64 part = at_most(number, PART_FILE);

	read_block(w, string, later(l->string_length, l->string_state));
	__u64 state = member(w, l->string_state);
	__u64 width = state >> l->string_kind_bit & 7;
	bool is_ascii = state >> l->string_ascii_bit & 1;

	w->definition.head.widths[part] = is_ascii ? 0 : (__u8)width;
	w->parts[part] = (struct part){ string + (is_ascii ? l->ascii_data : l->compact_data),
					member(w, l->string_length) * width };
	return (state >> l->string_compact_bit & 1) && width;
}

/* Returns DONE for a function that Python's own tools do not show either. */
__noinline int python_function(struct walk *w, __u64 code)
{
	if (!w)
		return BROKEN;
	const struct python_layout *l = &w->runtime.layout.python;

	read_block(w, code, later(later(l->code_lines, l->code_name), l->code_file));
	__u64 type = member(w, l->object_type);
	__u64 name = member(w, l->code_name);
	__u64 file = member(w, l->code_file);
	__u64 lines = member(w, l->code_lines);
	__s32 first_line = (__s32)member(w, l->code_first_line);

	if (type != w->roots[1])
		return BROKEN;
	if (name == file && !first_line) /* the stub that checks the result of __init__ */
		return DONE;
	begin_function(w, first_line);
	w->parts[PART_LINES] =
		(struct part){ lines + l->bytes_data, read_word(lines + l->bytes_size) };
	if (python_string(w, PART_NAME, name) && python_string(w, PART_FILE, file))
		end_function(w);
	w->last_code = code;
	return GO_ON;
}

/* Call it while the frame is in the block. */
static __always_inline __s32 python_position(const struct walk *w, __u64 code)
{
	const struct python_layout *l = &w->runtime.layout.python;
	__u64 position = member(w, l->frame_position);
	__u64 copy = l->frame_copy == ABSENT ? 0 : (__u32)member(w, l->frame_copy);

	if (l->code_instructions == ABSENT)
		return (__s32)position * (w->runtime.minor_version < 10 ? 1 : 2);
	if (!copy) /* without the global lock, each thread has its own copy of the bytecode */
		return (__s32)(position - code - l->code_instructions);
	return (__s32)(position -
		       read_word(read_word(code + l->code_copies) + l->copies_entries + 8 * copy));
}

__noinline int python_step(struct walk *w)
{
	if (!w || !w->frame)
		return DONE;
	const struct python_layout *l = &w->runtime.layout.python;
	__u64 frame = w->frame;

	if (!read_block(w, frame,
			later(later(l->frame_position, l->frame_is_entry), l->frame_owner)))
		return BROKEN;
	w->frame = member(w, l->frame_previous);
	if (l->frame_owner != ABSENT && (__u8)member(w, l->frame_owner) >= FIRST_ENTRY_OWNER) {
		end_run(w, frame);
		return GO_ON;
	}
	__u64 code = member(w, l->frame_code) & ~3ULL; /* without its tag */
	__s32 position = python_position(w, code);
	bool ends_run = l->frame_owner == ABSENT &&
			(l->frame_is_entry == ABSENT || (__u8)member(w, l->frame_is_entry));
	int found = code && code == w->last_code ? GO_ON : python_function(w, code);

	if (found != GO_ON)
		return found == DONE ? GO_ON : BROKEN;
	if (add_frame(w, position) != GO_ON)
		return BROKEN;
	if (ends_run)
		end_run(w, w->outer);
	if (ends_run && w->outer)
		w->outer = read_word(w->outer + l->cframe_previous);
	return GO_ON;
}
