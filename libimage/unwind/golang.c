#include "libimage/unwind/golang.h"

#include "libimage/elf/go.h"

/* Callers are found by frame pointers, which also cross between Go's stacks. The frame size is used
 * for the interrupted function, which may not have set up its frame yet, and for a goroutine that
 * has stopped, whose frame pointers are wrong while its stack is moved. */
static uint32_t rule_for(struct builder *b, int64_t size, unsigned flags)
{
	const struct machine *machine = b->machine;
	struct draft draft = draft_at_entry(machine, size);

	if (size && machine->link != machine->pc) {
		draft_save(&draft, machine->link, SAVE_AT_OFFSET, -size);
		flags |= RULE_STOPPED_ONLY;
	} else if (size) {
		draft_save(&draft, machine->fp, SAVE_AT_OFFSET, INT64_C(-2) * machine->word);
	}
	/* 32-bit Go keeps no frame pointers. */
	draft.flags = (uint8_t)(flags | (machine->word == 8 ? RULE_LEAF_ONLY : 0));
	return builder_rule(b, &draft);
}

static bool has_frame(const struct go_function *function)
{
	struct cursor c = function->frame_sizes;

	/* The first size, how far it holds, and a change of it. */
	for (int number = 0; number < 3; number++) {
		if (!cursor_varint(&c))
			return false;
	}
	return true;
}

/* Returns the rule for all of a function whose frame sizes do not lead to its caller, or
 * RULE_COMPUTED. */
static enum rule_kind kind_of(const struct go_function *function)
{
	const char *name = function->name;

	if (function->is_top_frame)
		return RULE_OUTERMOST;
	if (!function->writes_sp)
		return function->frame_sizes.len ? RULE_COMPUTED : RULE_FRAME_POINTER;
	/* The frame pointer may still lead into a goroutine that runs elsewhere by now. */
	if (streq(name, "runtime.mcall") || streq(name, "runtime.clone"))
		return RULE_OUTERMOST;
	if (streq(name, "runtime.morestack"))
		return RULE_GO_GROWS;
	if (streq(name, "runtime.systemstack") || streq(name, "runtime.asmcgocall"))
		return has_frame(function) ? RULE_GO_SWITCHES : RULE_GO_SWITCHES_FRAMELESS;
	return RULE_FRAME_POINTER;
}

static void compile_function(struct builder *b, const struct go_table *go,
			     const struct go_function *function, uint64_t offset)
{
	struct cursor c = function->frame_sizes;
	unsigned flags = streq(function->name, "runtime.execute") ? RULE_CHANGES_GOROUTINE : 0;
	enum rule_kind kind = kind_of(function);
	uint64_t size = UINT64_MAX;

	if (kind != RULE_COMPUTED) {
		builder_row(b, offset, builder_simple_rule(b, kind, 0));
		return;
	}
	for (uint64_t change; (change = cursor_varint(&c));
	     offset += cursor_varint(&c) * go->quantum) {
		size += unzigzag(change);
		builder_row(b, offset, size <= INT32_MAX ? rule_for(b, (int64_t)size, flags) : 0);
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
