/* Fuzz targets for binaries, JIT runtimes' files, and the worker's replies about both. */
#include "daemon/runtimes/runtime.h"
#include "daemon/unwind/unwinder.h"
#include "libbase/os/file.h"
#include "libimage/elf/describe.h"
#include "libimage/elf/symbols.h"
#include "libimage/image.h"
#include "libimage/jit/jit.h"
#include "libimage/jit/object.h"
#include "libimage/jit/serve.h"
#include "libimage/unwind/compile.h"
#include "libimage/worker/bounds.h"
#include "libimage/worker/dwarf/lines.h"
#include "libimage/worker/find_interpreter.h"
#include "libimage/worker/variables.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESSES 32
#define STACK 0x7000
#define STACK_BYTES 256

/* This leaks memory, as the worker's process does: that serves one image and exits. */
void fuzz_elf(struct cursor input)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab bounds = { 0 };
	scoped(buf_release) struct buf reply = { 0 };
	struct image image = { 0 };
	uint64_t addresses[ADDRESSES];
	struct interpreter interpreter;
	size_t count = 0;

	elf_version(EV_CURRENT);
	if (failed(elf_file_open(&image.code, open(fuzz_file(input, NULL), O_RDONLY))))
		return;
	elf_file_describe(&image.code, &facts);
	bounds_read(&image.code, &bounds);
	find_interpreter(&image, &interpreter);
	vec_each(symbol, &symbols_of(&image)->symbols) {
		if (count < ADDRESSES)
			addresses[count++] = symbol->start + symbol->size / 2;
	}
	unwind_compile(&image.code, &image.debug, symbols_of(&image), &reply);
	error_free(lines_list_wants(&image, addresses, count, &reply));
	error_free(lines_find(&image, addresses, count, LINES_NAMED + input.len % 2, &reply));
	for (size_t i = 0; i < ADDRESSES; i++)
		addresses[i] = 0x4000 + 8 * i;
	variables_find(&image, addresses, ADDRESSES, &reply);
	symtab_release(&image.symbols);
	elf_file_close(&image.code);
}

static struct code find_code(const void *table, const void *near, uint64_t address)
{
	(void)near;
	return (struct code){ .region = address ? table : NULL,
			      .offset = address,
			      .first_offset = 1,
			      .end_offset = STACK,
			      .table = table };
}

/* The input is a stack, and then a table. */
void fuzz_unwind(struct cursor input)
{
	scoped(unwind_table_release) struct unwind_table table = { 0 };
	scoped(free_pointer) struct rule_cache *rules = ecalloc(1, sizeof(*rules));
	scoped(free_pointer) struct stack_frames *frames = ecalloc(1, sizeof(*frames));
	scoped(buf_release) struct buf bytes = { 0 };
	struct cursor words = cursor_part(&input, STACK_BYTES);
	struct user_stack stack = { .chain = words };

	buf_put(&bytes, input.data + input.at, cursor_left(&input));
	if (failed(unwind_table_open(&bytes, &table)) || !table.machine)
		return;
	stack.copy = (struct stack_copy){ table.machine, STACK, words, .pieces = words };
	for (unsigned reg = 0; reg < table.machine->registers; reg++)
		register_set(&stack.registers, reg, STACK + 8 * reg);
	register_set(&stack.registers, table.machine->sp, STACK);
	while (cursor_left(&words)) {
		register_set(&stack.registers, table.machine->pc, cursor_u64(&words));
		unwind(&(struct code_map){ &table, find_code }, &stack, rules, frames);
	}
}

static void read_jit(struct worker *worker, int fd, enum jit_format format)
{
	scoped(jit_listing_release) struct jit_listing listing = { 0 };
	scoped(buf_release) struct buf object = { 0 };
	struct jit_function functions[JIT_MAX_FETCHED] = { 0 };

	if (failed(jit_list(worker, fd, format, true, &(struct jit_bookmark){ 0 }, &listing)))
		return;
	size_t count = MIN(listing.entries.len, JIT_MAX_FETCHED);

	error_free(jit_fetch(worker, fd, format, listing.entries.at, count, true, functions));
	for (size_t i = 0; i < count; i++) {
		if (functions[i].name)
			jit_object_write(&functions[i], 1, listing.machine, &object);
		jit_function_release(&functions[i]);
	}
}

static struct error *serve_jit(enum request request, struct cursor body, int fd, struct buf *reply)
{
	(void)request;
	return jit_serve(fd, body, reply);
}

void fuzz_jit(struct cursor input)
{
	scoped(worker_stop) struct worker worker = { 0 };
	scoped(unwind_table_release) struct unwind_table table = { 0 };
	int fd;

	fuzz_file(input, &fd);
	fuzz_serve = serve_jit;
	read_jit(&worker, fd, JIT_MAP);
	read_jit(&worker, fd, JIT_DUMP);
	error_free(jit_unwind_table(&worker, fd, &table));
}

static struct cursor forged;

static struct error *serve_forged(enum request request, struct cursor body, int fd,
				  struct buf *reply)
{
	(void)request;
	(void)body;
	(void)fd;
	buf_put(reply, forged.data, forged.len);
	return NULL;
}

static void ask_for_lines(struct worker *worker)
{
	static const uint64_t addresses[] = { 1, 2, 3 };
	scoped(image_lines_release) struct image_lines found = { 0 };
	scoped(wants_release) struct wants wants = { 0 };
	scoped(strpool_release) struct strpool strings = { 0 };
	struct variable_at variables[ARRAY_LEN(addresses)];

	if (!failed(image_wants(worker, addresses, ARRAY_LEN(addresses), &wants)))
		vec_each(want, &wants)
			fuzz_touch(want->directory);
	error_free(image_variables(worker, addresses, ARRAY_LEN(addresses), &strings, variables));
	if (failed(image_lines(worker, addresses, ARRAY_LEN(addresses), LINES_NAMED, &found)))
		return;
	vec_each(line, &found.of_address) {
		for (uint32_t at = *line; at; at = found.lines.at[at - 1].call_site) {
			const struct source_line *its = &found.lines.at[at - 1];

			fuzz_touch(strpool_get(&found.strings, its->function));
			fuzz_touch(strpool_get(&found.strings, found.files.at[its->file].path));
		}
	}
}

/* The input is the reply to every request. */
void fuzz_worker(struct cursor input)
{
	scoped(worker_stop) struct worker worker = { 0 };
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(excerpt_release) struct excerpt excerpt = { 0 };
	scoped(instructions_release) struct instructions instructions = { 0 };
	scoped(texts_release) struct texts names = { 0 };
	struct definition definition;
	struct interpreter interpreter;
	struct runtime runtime;
	size_t count;

	forged = input;
	fuzz_serve = serve_forged;
	error_free(image_open(&worker, -1, &facts));
	if (!failed(image_symbols(&worker, &symbols)))
		vec_each(symbol, &symbols.symbols)
			fuzz_touch(symtab_name(&symbols, symbol));
	error_free(image_excerpt(&worker, 1, 16, &excerpt));
	error_free(image_look_up(&worker, "main", &count, &definition));
	error_free(image_disassemble(&worker, 1, 64, SYNTAX_OWN, &instructions));
	error_free(names_demangle(&worker, (const char *[]){ "_Z1f", "_Z1g" }, 2, &names));
	if (!failed(image_interpreter(&worker, &interpreter)) && interpreter.flags)
		runtime_describe(&interpreter, &runtime);
	ask_for_lines(&worker);
	read_jit(&worker, -1, JIT_DUMP);
}
