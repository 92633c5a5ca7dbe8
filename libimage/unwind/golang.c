#include "libimage/unwind/golang.h"

#include "libimage/worker/go.h"

#define TOP_FRAME 1
#define WRITES_SP 2

/* Callers are found by frame pointers, which also cross between Go's stacks. A frame's size serves
 * where the function was interrupted, and may not have set up its frame. */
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

static void compile_function(struct builder *b, const struct go_table *go, struct cursor c,
			     uint64_t offset)
{
	cursor_le32(&c);
	struct cursor name = cursor_from(go->names, cursor_le32(&c));

	cursor_take(&c, 8);
	uint32_t sizes = cursor_le32(&c);

	cursor_take(&c, go->functions.data[0] == 0xf0 ? 17 : 21 /* Go 1.20 added a line number */);
	uint8_t flags = cursor_byte(&c);
	bool is_outermost = (flags & TOP_FRAME) ||
			    ((flags & WRITES_SP) && leaves_its_stack(cursor_string(&name)));

	if (is_outermost || !sizes || (flags & WRITES_SP)) {
		builder_row(b, offset,
			    builder_simple_rule(
				    b, is_outermost ? RULE_OUTERMOST : RULE_FRAME_POINTER, 0));
		return;
	}
	uint64_t size = UINT64_MAX;

	c = cursor_from(go->values, sizes);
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
	struct cursor c = go.functions;
	uint32_t start = cursor_le32(&c);

	for (uint64_t left = go.count, offset; left && !c.overrun; left--) {
		struct cursor function = cursor_from(go.records, cursor_le32(&c));
		uint32_t end = cursor_le32(&c);

		if (end > start && builder_offset(b, go.text + start, &offset)) {
			builder_span(b, offset, offset + end - start);
			compile_function(b, &go, function, offset);
		}
		start = end;
	}
}
