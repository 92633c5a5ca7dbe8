#include "pp/contention/operand.h"

#include <ctype.h>

#include "libbase/text/text.h"

#define X86_RIP 8
#define ARM64_SP 31
#define NO_OPERAND ((struct operand){ .base = NO_REGISTER, .index = NO_REGISTER, .scale = 1 })

static uint64_t bit_of(uint8_t reg)
{
	return reg == NO_REGISTER ? 0 : UINT64_C(1) << reg;
}

uint64_t operand_registers(const struct operand *operand)
{
	return bit_of(operand->base) | bit_of(operand->index);
}

bool operands_are_equal(const struct operand *a, const struct operand *b)
{
	return a->displacement == b->displacement && a->base == b->base && a->index == b->index &&
	       a->scale == b->scale && a->is_linked == b->is_linked;
}

/* Whether the text begins with one of the space-separated words. */
static bool begins_with_any(const char *text, const char *words)
{
	for (size_t len; (len = strcspn(words, " ")); words += len + (words[len] != 0)) {
		if (strncmp(text, words, len) == 0)
			return true;
	}
	return false;
}

static const char *next_word(const char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

/* Returns the number of a register of any width. `name` is the text after the %. */
static uint8_t x86_register(const char *name)
{
	static const char *const stems[] = { "ax al ah", "bx bl bh", "cx cl ch", "dx dl dh", "si",
					     "di",	 "bp",	     "sp",	 "ip" };

	if (*name == 'r' && isdigit((unsigned char)name[1])) {
		unsigned long number = strtoul(name + 1, NULL, 10);

		return number >= 8 && number <= 15 ? (uint8_t)(number + 1) : NO_REGISTER;
	}
	name += *name == 'r' || *name == 'e';
	for (size_t i = 0; i < ARRAY_LEN(stems); i++) {
		if (begins_with_any(name, stems[i]))
			return (uint8_t)i;
	}
	return NO_REGISTER;
}

/* Parses an operand such as "-0x8(%rbp,%rcx,8)". Returns false for one with a segment, or with
 * narrow or vector registers. */
static bool x86_operand(const char *operands, const char *open, const char *comment,
			struct operand *out)
{
	const char *start = open;
	const char *comma = open + strcspn(open, ",)");

	while (start > operands && !strchr(",*", start[-1]))
		start--;
	if (*start == '%' || (open[1] == '%' && open[2] != 'r') ||
	    (*comma == ',' && !text_after(comma, ",%r")))
		return false;
	out->displacement = strtoull(start, NULL, 16);
	out->base = open[1] == '%' ? x86_register(open + 2) : NO_REGISTER;
	if (*comma == ',') {
		const char *scale = comma + 1 + strcspn(comma + 1, ",)");

		out->index = x86_register(comma + 2);
		out->scale = *scale == ',' ? (uint8_t)strtoul(scale + 1, NULL, 10) : 1;
	}
	if (out->base != X86_RIP)
		return true;
	out->base = NO_REGISTER;
	out->is_linked = true;
	out->displacement = *comment ? strtoull(comment + 1, NULL, 16) : 0;
	return out->displacement;
}

struct effect effect_on_x86(const char *text)
{
	struct effect effect = { .operand = NO_OPERAND };

	while (begins_with_any(text, "lock rep notrack bnd data16 xacquire xrelease") ||
	       text_after(text, "cs ") || text_after(text, "ds "))
		text = next_word(text);
	const char *rest = next_word(text);
	scoped(free_pointer) char *operands = estrndup(rest, strcspn(rest, " "));
	const char *open = strchr(operands, '(');
	const char *last = strrchr(operands, '%');
	bool ends_in_memory = text_ends_with(operands, ")");
	bool exchanges = begins_with_any(text, "xchg xadd cmpxchg");
	bool only_reads =
		!exchanges &&
		(begins_with_any(
			 text,
			 "cmp test push ucomi comi vucomi vcomi ptest div idiv mul imul fld fild ldmx") ||
		 (text_after(text, "bt") && !strchr("src", text[2])));

	effect.is_branch = begins_with_any(text, "j call ret loop syscall int ud2 hlt");
	effect.target =
		effect.is_branch && text_after(operands, "0x") ? strtoull(operands, NULL, 16) : 0;
	effect.has_operand =
		open && !begins_with_any(text, "lea nop prefetch") &&
		x86_operand(operands, open, rest + strcspn(rest, "#"), &effect.operand);
	effect.writes = exchanges || (ends_in_memory && !only_reads && !effect.is_branch);
	if (last && !ends_in_memory && !begins_with_any(text, "cmp test"))
		effect.clobbers |= bit_of(x86_register(last + 1));
	if (exchanges)
		effect.clobbers |= bit_of(0) |
				   (*operands == '%' ? bit_of(x86_register(operands + 1)) : 0) |
				   (strstr(text, "b ") ? bit_of(3) : 0);
	if (begins_with_any(text, "push pop"))
		effect.clobbers |= bit_of(x86_register("sp"));
	/* These instructions change registers that they do not name. */
	if (strstr(operands, "%es:") || strstr(operands, "%ds:") ||
	    begins_with_any(text, "div idiv mul") ||
	    (text_after(text, "imul") && (ends_in_memory || !strchr(operands, ','))) ||
	    (!*operands && !begins_with_any(text, "nop pause endbr mfence lfence sfence")))
		effect.clobbers = UINT64_MAX;
	return effect;
}

static uint8_t arm64_register(const char *name)
{
	name += strspn(name, " ,[{");
	if (text_after(name, "sp"))
		return ARM64_SP;
	unsigned long number = (*name == 'x' || *name == 'w') && isdigit((unsigned char)name[1])
				       ? strtoul(name + 1, NULL, 10)
				       : ARM64_SP;

	return number < ARM64_SP ? (uint8_t)number : NO_REGISTER;
}

/* Parses "[x1]", "[x1, #8]" or "[x1, x2, lsl #3]". */
static bool arm64_operand(const char *open, struct operand *out)
{
	const char *next = open + strcspn(open, ",]");
	const char *shift = strstr(next, "lsl #");

	out->base = arm64_register(open);
	if (text_after(next, ", #")) {
		out->displacement = strtoull(next + 3, NULL, 0);
	} else if (*next == ',') {
		out->index = text_after(next, ", x") ? arm64_register(next) : NO_REGISTER;
		out->scale = (uint8_t)(1U << (shift ? strtoul(shift + 5, NULL, 10) & 7 : 0));
	}
	return out->base != NO_REGISTER && !strstr(next, "mul") &&
	       (*next != ',' || next[2] == '#' || out->index != NO_REGISTER);
}

struct effect effect_on_arm64(const char *text)
{
	struct effect effect = { .operand = NO_OPERAND };
	const char *operands = next_word(text);
	const char *open = strrchr(operands, '[');
	const char *target = strstr(operands, "0x");
	bool is_access = open && begins_with_any(text, "ld st cas swp");
	bool is_plain_store = text_after(text, "st") && !begins_with_any(text, "stx stlx");

	effect.is_branch =
		text_after(text, "b ") || begins_with_any(text, "b. bl br cb tbz tbnz ret svc");
	effect.target = effect.is_branch && target ? strtoull(target, NULL, 16) : 0;
	effect.has_operand = is_access && arm64_operand(open, &effect.operand);
	effect.writes = begins_with_any(text, "st cas swp ldadd ldclr ldeor ldset ldsm ldum");
	if (!is_access) {
		effect.clobbers = begins_with_any(text, "cmp cmn tst ccm")
					  ? 0
					  : bit_of(arm64_register(operands));
		return effect;
	}
	for (const char *at = operands; !is_plain_store && at < open;
	     at += strcspn(at, ",") + (at[strcspn(at, ",")] != 0))
		effect.clobbers |= at + strspn(at, " ") < open ? bit_of(arm64_register(at)) : 0;
	if (strstr(open, "]!") || strstr(open, "],"))
		effect.clobbers |= bit_of(arm64_register(open));
	return effect;
}
