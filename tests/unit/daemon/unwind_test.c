/* Tests the unwinder on made-up tables and stacks. */
#include <dwarf.h>

#include "daemon/unwind/unwinder.h"
#include "libimage/unwind/builder.h"
#include "tests/unit/test.h"

#define STACK 0x7000
#define CODE_SIZE 0x1000
#define ENTRY 0x10
#define FUNCTION 0x100

struct rig {
	struct image_facts facts;
	struct builder builder;
	struct unwind_table table;
	struct rule_cache rules;
	struct stack_frames frames;
	struct user_stack stack;
	uint64_t words[64];
};

static struct code find(const void *context, const void *near, uint64_t address)
{
	const struct rig *rig = context;

	(void)near;
	return (struct code){ .region = address && address < CODE_SIZE ? rig : NULL,
			      .offset = address,
			      .first_offset = 1,
			      .end_offset = CODE_SIZE,
			      .table = &rig->table };
}

/* Gives FUNCTION the rule in `draft`, and unwinds from within it. */
static enum stack_end try_rule(struct rig *rig, const struct draft *draft)
{
	struct buf bytes = { 0 };

	builder_cover(&rig->builder, ENTRY, FUNCTION,
		      builder_simple_rule(&rig->builder, RULE_OUTERMOST, 0));
	builder_cover(&rig->builder, FUNCTION, CODE_SIZE, builder_rule(&rig->builder, draft));
	builder_finish(&rig->builder, &bytes);
	CHECK_OK(unwind_table_open(&bytes, &rig->table));
	register_set(&rig->stack.registers, machine_x86_64.pc, FUNCTION + 1);
	register_set(&rig->stack.registers, machine_x86_64.sp, STACK);
	rig->stack.copy = (struct stack_copy){ &machine_x86_64, STACK,
					       cursor_over(rig->words, sizeof(rig->words)) };
	return unwind(&(struct code_map){ rig, find }, &rig->stack, &rig->rules, &rig->frames);
}

static struct rig *rig_new(void)
{
	struct rig *rig = ecalloc(1, sizeof(*rig));

	vec_add(&rig->facts.segments, { 0, CODE_SIZE, 0 });
	rig->builder = (struct builder){ &machine_x86_64, &rig->facts, CODE_SIZE };
	return rig;
}

static void rig_free(struct rig **rig)
{
	builder_release(&(*rig)->builder);
	unwind_table_release(&(*rig)->table);
	image_facts_release(&(*rig)->facts);
	free(*rig);
}

static struct draft with_frame_pointer(void)
{
	struct draft draft = draft_at_entry(&machine_x86_64, 8);

	draft.base_register = machine_x86_64.fp;
	draft_save(&draft, machine_x86_64.fp, SAVE_AT_OFFSET, -16);
	return draft;
}

TEST(the_kernels_chain_is_spliced_on_only_where_it_agrees_with_the_copy)
{
	for (uint64_t wrong = 0; wrong <= 1; wrong++) {
		scoped(rig_free) struct rig *rig = rig_new();
		const uint64_t chain[] = { FUNCTION + 1, FUNCTION + 20 + wrong, FUNCTION + 30,
					   ENTRY + 5 };
		struct draft draft = with_frame_pointer();

		rig->words[2] = STACK + 0x10000;
		rig->words[3] = FUNCTION + 20;
		register_set(&rig->stack.registers, machine_x86_64.fp, STACK + 16);
		rig->stack.chain = cursor_over(chain, sizeof(chain));
		CHECK_EQ(try_rule(rig, &draft), wrong ? STACK_BEYOND_COPY : STACK_WHOLE);
		CHECK_EQ(rig->frames.depth, wrong ? 2 : 4);
		CHECK_EQ(rig->frames.at[1].offset, FUNCTION + 19);
	}
}

static struct draft random_draft(void)
{
	struct draft draft = draft_at_entry(&machine_x86_64, 8 * (int64_t)test_random(6));

	draft.base_register = test_random(4)   ? machine_x86_64.sp
			      : test_random(4) ? machine_x86_64.fp
					       : 3;
	for (uint64_t saves = test_random(5); saves; saves--)
		draft_save(&draft,
			   test_random(8) ? plain_registers[test_random(6)] : test_random(17),
			   test_random(16) ? SAVE_AT_OFFSET : SAVE_IS_OFFSET,
			   test_random(8) ? -8 * (int64_t)test_random(7)
					  : 8 - (int64_t)test_random(300));
	return draft;
}

TEST(plain_rules_give_the_same_stacks_as_whole_ones)
{
	size_t frames = 0;

	for (int round = 0; round < 2000; round++) {
		scoped(rig_free) struct rig *rig = rig_new();
		scoped(free_pointer) struct rig *whole = ecalloc(1, sizeof(*whole));
		struct draft draft = draft_at_entry(&machine_x86_64, 0);

		for (uint64_t at = 0x20; at < FUNCTION; at += 0x10) {
			struct draft other = random_draft();

			builder_cover(&rig->builder, at, at + 0x10,
				      builder_rule(&rig->builder, &other));
		}
		builder_settle(&rig->builder);
		for (size_t i = 0; i < ARRAY_LEN(rig->words); i++)
			rig->words[i] = test_random(8)	 ? 0x21 + 0x10 * test_random(14)
					: test_random(8) ? STACK + 8 * test_random(70)
							 : 0;
		register_set(&rig->stack.registers, machine_x86_64.fp, STACK + 8 * test_random(20));
		enum stack_end end = try_rule(rig, &draft);

		/* An offset that was first seen in an interrupted frame keeps its whole rule. */
		for (uint32_t at = 0x20; at < FUNCTION; at += 0x10)
			CHECK(!rule_cache_find(&whole->rules, &rig->table, at, false)->is_plain);
		CHECK_EQ(unwind(&(struct code_map){ rig, find }, &rig->stack, &whole->rules,
				&whole->frames),
			 end);
		CHECK_EQ(whole->frames.depth, rig->frames.depth);
		CHECK(memcmp(whole->frames.at, rig->frames.at,
			     rig->frames.depth * sizeof(*rig->frames.at)) == 0);
		for (size_t i = 1; i < rig->frames.depth; i++)
			frames += rule_cache_find(&rig->rules, &rig->table,
						  (uint32_t)rig->frames.at[i].offset, true)
					  ->is_plain;
	}
	CHECK(frames > 1000);
}

TEST(a_leaf_that_finds_zero_for_its_caller_is_not_whole)
{
	scoped(rig_free) struct rig *rig = rig_new();
	struct draft draft = draft_at_entry(&machine_x86_64, 0);

	CHECK_EQ(try_rule(rig, &draft), STACK_BAD_FRAME);
}

TEST(rules_that_go_round_in_circles_end_soon)
{
	for (unsigned flags = 0; flags <= RULE_SIGNAL; flags++) {
		scoped(rig_free) struct rig *rig = rig_new();
		struct draft draft = draft_at_entry(&machine_x86_64, 0);
		uint8_t code[100] = { DW_OP_const2u, 2, 1 };

		memset(code + 3, DW_OP_nop, sizeof(code) - 3);
		draft.flags = (uint8_t)flags;
		draft_save(&draft, machine_x86_64.pc, SAVE_IS_EXPRESSION,
			   builder_expression(&rig->builder, cursor_over(code, sizeof(code))));
		CHECK_EQ(try_rule(rig, &draft), STACK_BAD_FRAME);
		CHECK(rig->frames.depth > 10 && rig->frames.depth < 50);
	}
}
