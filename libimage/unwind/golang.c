#include "libimage/unwind/golang.h"

#include "libimage/elf/go.h"

/* Callers are found by frame pointers, which also cross between Go's stacks. The frame size is used
 * for the interrupted function, which may not have set up its frame yet. */
static uint32_t rule_for(struct builder *b, int64_t size)
{
	const struct machine *machine = b->machine;
	struct draft draft = draft_at_entry(machine, size);

	if (size && machine->link != machine->pc)
		return builder_simple_rule(b, RULE_FRAME_POINTER, 0);
	if (size)
		draft_save(&draft, machine->fp, SAVE_AT_OFFSET, INT64_C(-2) * machine->word);
	/* 32-bit Go keeps no frame pointers. */
	draft.flags = machine->word == 8 ? RULE_LEAF_ONLY : 0;
	return builder_rule(b, &draft);
}

/* These start on the system stack, while the frame pointer may still lead into a goroutine that
 * runs elsewhere by now. */
static bool leaves_its_stack(const char *name)
{
	return streq(name, "runtime.mcall") || streq(name, "runtime.morestack") ||
	       streq(name, "runtime.clone");
}

static void compile_function(struct builder *b, const struct go_table *go,
			     const struct go_function *function, uint64_t offset)
{
	struct cursor c = function->frame_sizes;
	bool is_outermost =
		function->is_top_frame || (function->writes_sp && leaves_its_stack(function->name));

	if (is_outermost || !c.len || function->writes_sp) {
		builder_row(b, offset,
			    builder_simple_rule(
				    b, is_outermost ? RULE_OUTERMOST : RULE_FRAME_POINTER, 0));
		return;
	}
	uint64_t size = UINT64_MAX;

	for (uint64_t change; (change = cursor_varint(&c));
	     offset += cursor_varint(&c) * go->quantum) {
		size += unzigzag(change);
		builder_row(b, offset, size <= INT32_MAX ? rule_for(b, (int64_t)size) : 0);
	}
}

void golang_compile(struct builder *b, const struct elf_file *file)
{
	struct go_table go;

	if (!go_table_open(&go, file) || go.version < 18)
		return;
	for (uint64_t i = 0, offset; i < go.count; i++) {
		struct go_function function = go_function_at(&go, i);

		if (function.end > function.start && builder_offset(b, function.start, &offset)) {
			builder_span(b, offset, offset + function.end - function.start);
			compile_function(b, &go, &function, offset);
		}
	}
}
