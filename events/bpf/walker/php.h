/* Walks the frames of PHP, which runs in the main thread alone. */
#pragma once

#include "events/bpf/walker/walk.h"

/* These have been the same in every version. */
#define PHP_BUILT_IN 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL 4
#define PHP_STRING 6

static __always_inline bool php_begin(struct walk *w)
{
	w->frame = read_word(w->roots[0] + w->runtime.layout.php.globals_frame);
	return w->frame;
}

/* A NULL string is empty. */
__noinline int php_string(struct walk *w, __u32 part, __u64 string)
{
	if (!w || !string)
		return true;
	const struct php_layout *l = &w->runtime.layout.php;

	read_block(w, string, l->string_length);
	w->parts[at_most(part, PART_FILE)] =
		(struct part){ string + l->string_data, member(w, l->string_length) };
	return (member(w, 4) & 15) == PHP_STRING; /* the type follows the count of references */
}

/* Call these two while the function is in the block. */

static __always_inline bool php_has_instruction(const struct walk *w, __u64 instruction)
{
	const struct php_layout *l = &w->runtime.layout.php;
	__u64 offset = instruction - member(w, l->function_instructions);

	return offset / l->instruction_size < (__u32)member(w, l->function_instruction_count) &&
	       offset % l->instruction_size == 0;
}

__noinline int php_line(struct walk *w, __u64 instruction)
{
	int line;

	if (!w)
		return 0;
	/* The innermost frame has only the last instruction that could call or fail. */
	if (php_has_instruction(w, w->registers.php_instruction))
		instruction = w->registers.php_instruction;
	if (!php_has_instruction(w, instruction))
		return 0;
	read_or_report(w, &line, instruction + w->runtime.layout.php.instruction_line,
		       sizeof(line));
	return line;
}

__noinline int php_step(struct walk *w)
{
	if (!w || !w->frame)
		return DONE;
	const struct php_layout *l = &w->runtime.layout.php;

	if (!read_block(w, w->frame, later(l->frame_previous, l->frame_flags)))
		return BROKEN;
	__u64 function = member(w, l->frame_function);
	__u64 instruction = member(w, l->frame_instruction);
	bool ends_run = member(w, l->frame_flags) >> l->top_bit & 1;
	__u8 type = PHP_BUILT_IN;

	if (function)
		read_or_report(w, &type, function + l->function_type, sizeof(type));
	w->frame = member(w, l->frame_previous);
	if (type == PHP_BUILT_IN) {
		w->out.stack.is_in_built_in |= !w->count;
		return GO_ON;
	}
	if (type != PHP_USER_FUNCTION && type != PHP_EVAL)
		return BROKEN;
	read_block(w, function, l->function_first_line);
	__u64 name = member(w, l->function_name);
	__u64 class = name ? member(w, l->function_class) : 0;
	__u64 file = member(w, l->function_file);
	int line = php_line(w, instruction);

	w->registers.php_instruction = 0;
	begin_function(w, (__s32)member(w, l->function_first_line));
	/* A page of OPcache that this process has not touched yet cannot be read. */
	if (php_string(w, PART_NAME, name) && php_string(w, PART_FILE, file) &&
	    (!class || (read_or_report(w, &class, class + l->class_name, sizeof(class)) &&
			php_string(w, PART_CLASS, class))))
		end_function(w);
	if (add_frame(w, line) != GO_ON)
		return BROKEN;
	if (ends_run)
		end_run(w, 0);
	return GO_ON;
}
