/* The fuzz target for what the walker sends about a process's functions and frames, and for
 * the tables that a JVM has in its memory. */
#include "daemon/runtimes/definition.h"
#include "daemon/runtimes/layouts/hotspot.h"
#include "daemon/runtimes/merge.h"
#include "tests/fuzz/fuzz.h"

#define MAX_FRAMES 16

/* Each byte is a frame. A language frame must never be placed twice. */
static void merge_bytes(struct cursor bytes)
{
	struct language_frame frames[MAX_FRAMES] = { 0 };
	struct native_frame natives[MAX_FRAMES] = { 0 };
	struct runtime runtime = { .table.language = cursor_byte(&bytes) % LANGUAGE_COUNT,
				   .loops = { { 0, 1 } } };
	struct merge_input in = { .runtime = &runtime,
				  .head = &(struct language_stack){ 0 },
				  .frames = frames,
				  .natives = natives };
	size_t placed = 0;

	in.is_whole = cursor_byte(&bytes) & 1;
	while (cursor_left(&bytes) && in.count < MAX_FRAMES && in.depth < MAX_FRAMES) {
		uint8_t byte = cursor_byte(&bytes);

		if (byte & 0x80)
			frames[in.count++].run = byte & 31;
		else
			natives[in.depth++] = (struct native_frame){ .address = byte >> 6,
								     .height = byte & 31,
								     .is_jit = byte & 32,
								     .is_shared = byte & 1 };
	}
	merge_stacks(&in);
	for (size_t i = 0; i < in.depth; i++)
		placed += natives[i].frames;
	if (placed > in.count)
		abort();
}

static bool read_input(void *input, uint64_t address, void *to, size_t size)
{
	struct cursor rest = cursor_from(*(struct cursor *)input, address);

	cursor_copy(&rest, to, size);
	return !rest.overrun;
}

void fuzz_languages(struct cursor input)
{
	scoped(free_pointer) struct function_facts *facts = definition_parse(input);

	merge_bytes(input);
	hotspot_learn(read_input, &input, 0, &(struct runtime_table){ .roots = { 0, 8 } });
	if (!facts)
		return;
	fuzz_touch(facts->name);
	fuzz_touch(facts->path);
	for (int32_t position = -2; position < 1 << 20; position += 2 + position / 2 + 1)
		definition_line(facts, position, &(size_t){ SIZE_MAX });
}
