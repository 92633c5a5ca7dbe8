/* Tests reading memory operands from disassembled x86-64 and arm64 instructions. */
#include "pp/contention/operand.h"

#include "tests/unit/test.h"

#define NONE NO_REGISTER

struct example {
	const char *text;
	struct operand operand; /* its scale is 0 if there is no operand */
	bool writes;
	uint64_t clobbers;
};

static void check(struct effect (*read)(const char *), const struct example *example)
{
	struct effect effect = read(example->text);

	if (effect.has_operand != (example->operand.scale != 0) ||
	    effect.clobbers != example->clobbers ||
	    (effect.has_operand && (effect.writes != example->writes ||
				    !operands_are_equal(&effect.operand, &example->operand))))
		test_fail(__FILE__, __LINE__, "%s", example->text);
}

TEST(the_operands_of_x86_64)
{
	static const struct example examples[] = {
		{ "mov    %rdx,-0x8(%rax,%r9,8)", { (uint64_t)-8, 0, 10, 8 }, true, 0 },
		{ "mov    (%rdi),%r15d", { 0, 5, NONE, 1 }, false, 1 << 16 },
		{ "lock addq $0x1,0x2f04(%rip)        # 0x4040 <n>",
		  { 0x4040, NONE, NONE, 1, true },
		  true,
		  0 },
		{ "lock xadd %esi,0x10(%rbx)", { 16, 1, NONE, 1 }, true, 1 << 4 | 1 },
		{ "cmpl   $0x0,0x404040(,%rcx,4)", { 0x404040, NONE, 2, 4 }, false, 0 },
		{ "incq   (%rsp)", { 0, 7, NONE, 1 }, true, 0 },
		{ "mov    %fs:0x28(%rax),%rbp", { 0 }, false, 1 << 6 },
		{ "lea    0x1(%rax),%rdx", { 0 }, false, 1 << 3 },
		{ "cs nopw 0x0(%rax,%rax,1)", { 0 }, false, 0 },
		{ "rep stos %rax,%es:(%rdi)", { 0 }, false, UINT64_MAX },
		{ "cltq", { 0 }, false, UINT64_MAX },
		{ "lock", { 0 }, false, UINT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++)
		check(effect_on_x86, &examples[i]);
	CHECK_EQ(effect_on_x86("jne    0x1358 <+0x13>").target, 0x1358);
	CHECK(effect_on_x86("notrack jmp *%rax").is_branch);
}

TEST(the_operands_of_arm64)
{
	static const struct example examples[] = {
		{ "ldr x0, [x1, #16]", { 16, 1, NONE, 1 }, false, 1 },
		{ "str w2, [x3, x4, lsl #2]", { 0, 3, 4, 4 }, true, 0 },
		{ "ldaddal x0, x5, [x1]", { 0, 1, NONE, 1 }, true, 1 | 1 << 5 },
		{ "stp x29, x30, [sp, #-32]!",
		  { (uint64_t)-32, 31, NONE, 1 },
		  true,
		  UINT64_C(1) << 31 },
		{ "ldr x2, [x6], #8", { 0, 6, NONE, 1 }, false, 1 << 2 | 1 << 6 },
		{ "ldr x2, [x6, w7, sxtw #3]", { 0 }, false, 1 << 2 },
		{ "add x9, x0, #0x1", { 0 }, false, 1 << 9 },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++)
		check(effect_on_arm64, &examples[i]);
	CHECK_EQ(effect_on_arm64("b.ne 0x7f0 <+0x10>  // b.any").target, 0x7f0);
	CHECK(!effect_on_arm64("bic x0, x0, x1").is_branch);
}
