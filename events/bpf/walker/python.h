/* Walks the frames of CPython. In the walk, `outer` is the interpreter during the search for the
 * thread, and afterwards the innermost _PyCFrame that has not been passed. */
#pragma once

#include "events/bpf/walker/walk.h"

#define QUICK_READ 192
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
	w->python.file = 0;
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

/* Mixes `size` bytes of the block, from the word at `from` on, into the walk's `hash`. */
__noinline int python_hash_block(struct walk *w, __u32 from, __u32 size)
{
	if (!w)
		return 0;
	__u64 hash = mix(w->python.hash, size);

	for (__u32 at = 0; at < BLOCK && at < size; at += 8) {
		__u64 word = w->block[(from + at) / 8 % (BLOCK / 8)];

		hash = mix(hash, size - at < 8 ? word << 8 * (8 - (size - at)) : word);
	}
	w->python.hash = hash;
	return 0;
}

/* Hashes an ASCII string that fits in the first `room` bytes of its object. */
static __always_inline bool python_hash_string(struct walk *w, __u64 string, __u16 room)
{
	const struct python_layout *l = &w->runtime.layout.python;

	if (!read_user(w->block, string, room) ||
	    !(member(w, l->string_state) >> l->string_ascii_bit & 1) ||
	    member(w, l->string_length) > (__u16)(room - l->ascii_data))
		return false;
	python_hash_block(w, l->ascii_data, (__u32)member(w, l->string_length));
	return true;
}

static long python_hash_more(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	struct part *rest = &w->python.unhashed;
	__u64 size = at_most(rest->size, BLOCK);

	(void)number;
	if (!size || !spend(w, EFFORT_OF_READ) || !read_user(w->block, rest->address, size))
		return 1;
	python_hash_block(w, 0, (__u32)size);
	*rest = (struct part){ rest->address + size, rest->size - size };
	return 0;
}

/* Adds the rest of a long table to the hash. A process's table is read only now and then. The key
 * is then the same in all processes, so a program that starts again defines nothing anew. */
static __always_inline bool python_hash_rest(struct walk *w, struct part rest)
{
	__u64 place =
		mix(mix(mix(w->python.hash, rest.size), rest.address), w->out.stack.family_start);
	__u32 slot = (__u32)(place % LONG_TABLE_SLOTS);
	volatile struct long_table *known = bpf_map_lookup_elem(&long_tables, &slot);

	if (!known)
		return false;
	__u64 key = known->key;

	/* What is sent under a key must be what was hashed, and the memory may have been reused. */
	if ((known->check ^ key) == place && was_sent(w, key)) {
		w->python.hash = key;
		return true;
	}
	w->python.unhashed = rest;
	bpf_loop(LONGEST_LINES / BLOCK, python_hash_more, &w, 0);
	if (w->python.unhashed.size)
		return false;
	known->key = w->python.hash;
	known->check = w->python.hash ^ place;
	return true;
}

/* Most of a walk's time goes to its reads. This hashes a function with two of them, where its
 * definition takes six. It leaves the key in `hash`, or returns false. */
__noinline int python_quick_key(struct walk *w, __u64 name, __u64 file, __u64 lines)
{
	if (!w)
		return false;
	const struct python_layout *l = &w->runtime.layout.python;

	if (file != w->python.file) {
		w->python.hash = w->seed;
		if (!python_hash_string(w, file, BLOCK))
			return false;
		w->python.file = file;
		w->python.file_hash = w->python.hash;
	}
	w->python.hash = mix(mix(w->python.file_hash, (__u32)w->definition.head.first_line),
			     w->runtime.minor_version);
	if (!python_hash_string(w, name, QUICK_READ) || !read_user(w->block, lines, QUICK_READ))
		return false;
	__u64 size = member(w, l->bytes_size);
	__u32 room = QUICK_READ - l->bytes_data;

	python_hash_block(w, l->bytes_data, size < room ? (__u32)size : room);
	if (size > LONGEST_LINES) /* such a table is left out of the definition */
		w->python.hash = mix(w->python.hash, size);
	return size <= room || size > LONGEST_LINES ||
	       python_hash_rest(w, (struct part){ lines + QUICK_READ, size - room });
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
	w->last_code = code;
	if (python_quick_key(w, name, file, lines)) {
		w->definition.head.key = w->python.hash;
		if (was_sent(w, w->python.hash))
			return GO_ON;
	}
	w->parts[PART_LINES] =
		(struct part){ lines + l->bytes_data, read_word(lines + l->bytes_size) };
	if (python_string(w, PART_NAME, name) && python_string(w, PART_FILE, file))
		end_function(w);
	else
		w->definition.head.key = 0;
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
