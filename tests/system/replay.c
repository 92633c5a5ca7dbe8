/* replay PROGRAM SNAPSHOTS: unwinds what programs/snapshot.c wrote, and prints each stack. */
#include <stdio.h>

#include "daemon/unwind/unwinder.h"
#include "libbase/file.h"
#include "libcli/say.h"
#include "libimage/image.h"
#include "libimage/naming.h"
#include "libimage/worker.h"

struct program {
	struct worker worker;
	struct image_facts facts;
	struct symtab symbols;
	struct unwind_table table;
};

static struct code find(void *context, uint64_t address)
{
	struct program *program = context;

	vec_each(segment, &program->facts.segments) {
		if (address - segment->address < segment->size)
			return (struct code){ .file = program,
					      .offset =
						      address - segment->address + segment->offset,
					      .table = &program->table };
	}
	return (struct code){ 0 };
}

static void print_stack(const struct program *program, const struct unwinder *unwinder)
{
	for (size_t i = unwinder->depth; i--;) {
		uint64_t address = 0;

		image_address(&program->facts, unwinder->frames[i].offset, &address);
		const struct symbol *symbol = symtab_find(&program->symbols, address);
		const char *name = symbol ? symtab_name(&program->symbols, symbol) : "?";

		printf("%.*s%c", (int)symbol_name_length(name), name, i ? ';' : '\n');
	}
}

static struct error *run(char **argv)
{
	static struct program program;
	static struct unwinder unwinder = { .context = &program, .find = find };
	scoped(fd_close) int fd = open(argv[1], O_RDONLY | O_CLOEXEC);
	scoped(buf_release) struct buf bytes = { 0 };

	TRY(image_open(&program.worker, fd, &program.facts));
	TRY(image_symbols(&program.worker, &program.symbols));
	TRY(image_unwind_table(&program.worker, &bytes));
	TRY(unwind_table_open(&bytes, &program.table));
	TRY(file_read(AT_FDCWD, argv[2], 1 << 28, &bytes));
	for (struct cursor c = cursor_of(&bytes); cursor_left(&c);) {
		struct user_stack stack = { .registers.known = (UINT64_C(1) << MOST_REGISTERS) - 1,
					    .copy.machine = &machine_arm64 };

		cursor_copy(&c, stack.registers.values, sizeof(stack.registers.values));
		stack.copy.start = stack.registers.values[machine_arm64.sp];
		stack.copy.bytes = cursor_part(&c, cursor_u64(&c));
		if (unwind(&unwinder, &stack) != STACK_WHOLE)
			fputs("[truncated];", stdout);
		print_stack(&program, &unwinder);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	return say_error(argc == 3 ? run(argv) : error_usage("usage: replay PROGRAM SNAPSHOTS"));
}
