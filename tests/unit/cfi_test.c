/* Checks our unwind tables against libdw, on the system's own libraries. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glob.h>

#include "libbase/os/file.h"
#include "libimage/elf/describe.h"
#include "libimage/unwind/compile.h"
#include "libimage/unwind/table.h"
#include "tests/unit/test.h"

struct compiled {
	struct elf_file file;
	struct image_facts facts;
	struct unwind_table table;
};

static void compiled_release(struct compiled *c)
{
	elf_file_close(&c->file);
	image_facts_release(&c->facts);
	unwind_table_release(&c->table);
}

static void compile(const char *path, struct compiled *out)
{
	struct buf bytes = { 0 };

	elf_version(EV_CURRENT);
	CHECK_OK(elf_file_open(&out->file, open(path, O_RDONLY)));
	elf_file_describe(&out->file, &out->facts);
	unwind_compile(&out->file, &(struct elf_file){ 0 }, &(struct symtab){ 0 }, &bytes);
	CHECK_OK(unwind_table_open(&bytes, &out->table));
}

static bool same_expression(const struct unwind_table *table, int32_t position, const Dwarf_Op *ops,
			    size_t count)
{
	struct cursor ours = unwind_table_expression(table, position);
	bool same = ours.len > 0;

	/* libdw adds operations of its own, at no offset. */
	for (size_t i = 0; i < count; i++) {
		if (ops[i].offset < ours.len && ops[i].atom != DW_OP_stack_value)
			same &= ours.data[ops[i].offset] == ops[i].atom;
	}
	return same;
}

static bool same_save(const struct unwind_table *table, struct rule rule, Dwarf_Frame *frame,
		      int reg)
{
	struct save save = { .kind = SAVE_SAME };
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;

	for (size_t i = 0; i < rule.save_count; i++)
		save = rule_save(&rule, i).reg == reg ? rule_save(&rule, i) : save;
	CHECK(dwarf_frame_register(frame, reg, room, &ops, &count) == 0);
	if (!count) /* if the file has no rule, libdw uses its own ABI defaults */
		return save.kind == SAVE_SAME || save.kind == SAVE_UNDEFINED;
	if (ops != room)
		return (save.kind == SAVE_AT_EXPRESSION || save.kind == SAVE_IS_EXPRESSION) &&
		       same_expression(table, save.value, ops, count);
	if (ops[0].atom == DW_OP_regx)
		return save.kind == SAVE_IN_REGISTER && (uint64_t)save.value == ops[0].number;
	bool is_value = ops[count - 1].atom == DW_OP_stack_value;

	return save.kind == (is_value ? SAVE_IS_OFFSET : SAVE_AT_OFFSET) &&
	       save.value == (count - is_value > 1 ? (int64_t)ops[1].number : 0);
}

static bool agrees(const struct unwind_table *table, struct rule rule, Dwarf_Frame *frame)
{
	bool is_signal;
	int link = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op *ops;
	size_t count;

	if (rule.kind == RULE_OUTERMOST) {
		Dwarf_Op room[3];

		return dwarf_frame_register(frame, link, room, &ops, &count) == 0 && !count;
	}
	if (dwarf_frame_cfa(frame, &ops, &count) != 0)
		return true; /* libdw rejects what some assembly does after an expression */
	bool same = rule.kind == RULE_COMPUTED && rule.link == link &&
		    is_signal == !!(rule.flags & RULE_SIGNAL) &&
		    same_save(table, rule, frame, link);

	for (int reg = 0; reg < table->machine->registers; reg++) {
		if (table->machine->preserved >> reg & 1)
			same &= same_save(table, rule, frame, reg);
	}
	if (rule.flags & RULE_BASE_EXPRESSION)
		return same && same_expression(table, rule.base, ops, count);
	return same && count == 1 && ops->number == rule.base_register &&
	       (int64_t)ops->number2 == rule.base;
}

/* Returns the number of addresses compared. */
static size_t compare(const char *path, uint64_t max)
{
	scoped(compiled_release) struct compiled c = { 0 };
	size_t compared = 0;
	size_t coroutine = 0;

	compile(path, &c);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(c.file.elf);

	vec_each(segment, &c.facts.segments) {
		for (uint64_t at = 0; at < segment->size;
		     at += 1 + test_random(1 + 2 * segment->size / max)) {
			scoped(free_pointer) Dwarf_Frame *frame = NULL;
			struct rule rule = unwind_table_rule(
				&c.table, unwind_table_find(&c.table, segment->offset + at));

			if (dwarf_cfi_addrframe(cfi, segment->address + at, &frame) != 0)
				continue;
			compared++;
			/* The C library's trampoline for coroutines is made outermost on purpose.
			 */
			if (!agrees(&c.table, rule, frame) &&
			    (rule.kind != RULE_OUTERMOST || ++coroutine > 32))
				test_fail(__FILE__, __LINE__, "%s differs at 0x%" PRIx64, path,
					  segment->address + at);
		}
	}
	dwarf_cfi_end(cfi);
	return compared;
}

TEST(unwind_tables_agree_with_libdw)
{
	static const char *const patterns[] = {
		"/lib/*/libc.so.6",	     "/lib/*/ld-linux*.so.?",
		"/usr/lib/*/libcrypto.so.?", "/usr/lib/*/libstdc++.so.6",
		"/usr/lib/gcc/*/*/cc1",	     "/usr/bin/python3",
		"/usr/lib32/libc.so.6",	     "/usr/aarch64-linux-gnu/lib/l[di]*[c4].so.?"
	};
	size_t compared = 0;

	for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
		glob_t found = { 0 };

		glob(patterns[i], 0, NULL, &found);
		for (size_t at = 0; at < found.gl_pathc; at++)
			compared += compare(found.gl_pathv[at], 100000);
		globfree(&found);
	}
	CHECK(compared > 100000);
}

TEST(damaged_frame_information_and_tables_are_harmless)
{
	scoped(buf_release) struct buf bytes = { 0 };
	scoped(compiled_release) struct compiled sound = { 0 };
	GElf_Shdr section;
	size_t rules = 0;

	CHECK_OK(file_read(AT_FDCWD, "/bin/true", 1 << 24, &bytes));
	compile("/bin/true", &sound);
	CHECK(gelf_getshdr(elf_file_section(sound.file.elf, ".eh_frame"), &section));
	for (int round = 0; round < 300; round++) {
		scoped(compiled_release) struct compiled c = { 0 };
		uint8_t *byte = bytes.data + section.sh_offset + test_random(section.sh_size);
		uint8_t was = *byte;

		*byte = (uint8_t)test_random(256);
		test_write_file(test_path("file"), bytes.data, bytes.len);
		*byte = round % 10 ? was : *byte;
		compile(test_path("file"), &c);
		for (int i = 0; i < 20; i++)
			c.table.bytes.data[test_random(c.table.bytes.len)] =
				(uint8_t)test_random(256);
		for (uint64_t offset = 0; offset < bytes.len; offset += 97)
			rules += unwind_table_rule(&c.table, unwind_table_find(&c.table, offset))
					 .kind;
	}
	CHECK(rules > 0);
}
