#include "libimage/unwind/cfi.h"

#include <dwarf.h>

#include "libimage/unwind/number.h"

#define MAX_REMEMBERED 32

/* The common entry that was last read, and the state that it leaves. */
struct common {
	uint64_t position;
	bool is_sound;
	struct frames_common entry;
	struct draft initial;
};

struct program {
	struct builder *b;
	const struct frames *section;
	struct common common;
	struct cursor code;
	uint64_t offset; /* in the file, from which `now` applies */
	struct draft now;
	struct draft remembered[MAX_REMEMBERED];
	size_t depth;
	bool saw_signal;
};

static void emit(struct program *p)
{
	const struct draft *now = &p->now;
	bool has_link = now->saved >> now->link & 1;
	uint32_t rule;

	if (has_link && now->saves[now->link].kind == SAVE_UNDEFINED)
		rule = builder_simple_rule(p->b, RULE_OUTERMOST, 0);
	else if (!has_link && now->link == p->b->machine->pc)
		rule = 0;
	else
		rule = builder_rule(p->b, now);
	builder_row(p->b, p->offset, rule);
}

static void advance(struct program *p, uint64_t distance)
{
	emit(p);
	p->offset += distance;
}

static int64_t scaled(const struct program *p, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)p->common.entry.data_unit);
}

static int64_t next_scaled(struct program *p, bool is_signed)
{
	return scaled(p, is_signed ? cursor_signed(&p->code) : cursor_varint(&p->code));
}

static void restore(struct program *p, uint64_t reg)
{
	const struct draft *initial = &p->common.initial;

	if (reg < MAX_REGISTERS)
		draft_save(&p->now, reg,
			   initial->saved >> reg & 1 ? initial->saves[reg].kind : SAVE_SAME,
			   initial->saves[reg].value);
}

static uint32_t next_expression(struct program *p)
{
	return builder_expression(p->b, cursor_part(&p->code, cursor_varint(&p->code)));
}

static void set_base_register(struct program *p)
{
	uint64_t reg = cursor_varint(&p->code);

	p->now.kind = reg < p->b->machine->registers ? RULE_COMPUTED : RULE_NONE;
	p->now.base_register = (uint8_t)reg;
	p->now.flags &= (uint8_t)~RULE_BASE_EXPRESSION;
}

static void set_base_offset(struct program *p, int64_t offset)
{
	p->now.base = offset;
	if (p->now.flags & RULE_BASE_EXPRESSION)
		p->now.kind = RULE_NONE;
}

/* This function and the next two return false for an instruction that they do not handle. */
static bool change_base(struct program *p, uint8_t op)
{
	switch (op) {
	case DW_CFA_def_cfa:
		set_base_register(p);
		p->now.base = (int64_t)cursor_varint(&p->code);
		return true;
	case DW_CFA_def_cfa_sf:
		set_base_register(p);
		p->now.base = next_scaled(p, true);
		return true;
	case DW_CFA_def_cfa_register:
		/* Some assembly code does this after an expression. Restore the earlier offset. */
		if (p->now.flags & RULE_BASE_EXPRESSION)
			p->now.base = p->now.earlier_base;
		set_base_register(p);
		return true;
	case DW_CFA_def_cfa_offset:
		set_base_offset(p, (int64_t)cursor_varint(&p->code));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_base_offset(p, next_scaled(p, true));
		return true;
	case DW_CFA_def_cfa_expression:
		if (!(p->now.flags & RULE_BASE_EXPRESSION))
			p->now.earlier_base = p->now.base;
		p->now.base = next_expression(p);
		p->now.base_register = 0;
		p->now.kind = RULE_COMPUTED;
		p->now.flags |= RULE_BASE_EXPRESSION;
		return true;
	default:
		return false;
	}
}

static bool change_save(struct program *p, uint8_t op)
{
	uint64_t reg = cursor_varint(&p->code);

	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		draft_save(&p->now, reg, SAVE_AT_OFFSET,
			   next_scaled(p, op == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		draft_save(&p->now, reg, SAVE_AT_OFFSET, scaled(p, 0 - cursor_varint(&p->code)));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		draft_save(&p->now, reg, SAVE_IS_OFFSET,
			   next_scaled(p, op == DW_CFA_val_offset_sf));
		return true;
	case DW_CFA_register:
		draft_save(&p->now, reg, SAVE_IN_REGISTER, (int64_t)cursor_varint(&p->code));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		draft_save(&p->now, reg,
			   op == DW_CFA_expression ? SAVE_AT_EXPRESSION : SAVE_IS_EXPRESSION,
			   next_expression(p));
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		draft_save(&p->now, reg, op == DW_CFA_undefined ? SAVE_UNDEFINED : SAVE_SAME, 0);
		return true;
	case DW_CFA_restore_extended:
		restore(p, reg);
		return true;
	default:
		return op == DW_CFA_GNU_args_size;
	}
}

static bool change_state(struct program *p, uint8_t op)
{
	switch (op) {
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(p,
			p->common.entry.code_unit *
				cursor_number(&p->code, 1U << (op - DW_CFA_advance_loc1), false));
		return true;
	case DW_CFA_set_loc:
		emit(p);
		p->code.overrun |= !builder_offset(
			p->b, frames_pointer(p->section, &p->code, p->common.entry.encoding),
			&p->offset);
		return true;
	case DW_CFA_remember_state:
		p->code.overrun |= p->depth == MAX_REMEMBERED;
		if (p->depth < MAX_REMEMBERED)
			p->remembered[p->depth++] = p->now;
		return true;
	case DW_CFA_restore_state:
		p->code.overrun |= !p->depth;
		if (p->depth)
			p->now = p->remembered[--p->depth];
		return true;
	/* Return addresses are always stripped of signatures, so negate_ra_state can be ignored. */
	default:
		return op == DW_CFA_nop || op == DW_CFA_AARCH64_negate_ra_state;
	}
}

static bool run(struct program *p)
{
	p->depth = 0;
	while (cursor_left(&p->code)) {
		uint8_t op = cursor_byte(&p->code);

		if ((op & 0xc0) == DW_CFA_advance_loc)
			advance(p, p->common.entry.code_unit * (op & 63U));
		else if ((op & 0xc0) == DW_CFA_offset)
			draft_save(&p->now, op & 63U, SAVE_AT_OFFSET, next_scaled(p, false));
		else if ((op & 0xc0) == DW_CFA_restore)
			restore(p, op & 63U);
		else if (!change_base(p, op) && !change_state(p, op) && !change_save(p, op))
			return false;
	}
	return !p->code.overrun;
}

static void read_common(struct program *p, uint64_t position)
{
	struct frames_common *entry = &p->common.entry;

	p->common = (struct common){ .position = position };
	if (!frames_read_common(p->section, position, entry) ||
	    entry->link >= p->b->machine->registers)
		return;
	p->now = (struct draft){ .link = (uint8_t)entry->link,
				 .flags = entry->is_signal ? RULE_SIGNAL | RULE_TRAMPOLINE : 0 };
	p->code = entry->code;
	builder_span(p->b, 0, 0);
	p->common.is_sound = run(p);
	p->common.initial = p->now;
	p->saw_signal |= p->now.flags & RULE_SIGNAL;
}

static void compile_function(struct program *p, struct cursor code, uint64_t end)
{
	/* Return addresses are looked up minus one, and not every signal trampoline allows for
	 * that. */
	uint64_t early = p->offset && (p->common.initial.flags & RULE_SIGNAL);
	/* In the kernel, a trampoline stands after its last instruction. Padding lies there. */
	uint64_t late = early && p->b->machine == &machine_x86_64 && end % 16;

	builder_span(p->b, p->offset - early, end + late);
	p->now = p->common.initial;
	p->code = code;
	if (run(p))
		emit(p);
	else
		builder_row(p->b, p->offset, 0);
}

/* Steps to the next function that can be read, and reads its common entry. */
static bool next_function(struct program *p, struct cursor *all, struct frames_function *out)
{
	while (cursor_left(all)) {
		uint64_t common;
		struct cursor entry = frames_next(p->section, all, &common);

		if (entry.overrun && p->section->is_eh)
			break; /* at the terminator */
		if (entry.overrun || common == FRAMES_NO_COMMON)
			continue;
		if (common != p->common.position)
			read_common(p, common);
		if (p->common.is_sound &&
		    frames_read_function(p->section, &p->common.entry, entry, out))
			return true;
	}
	return false;
}

static struct program *program_new(struct builder *b, const struct frames *section)
{
	struct program *p = ecalloc(1, sizeof(*p));

	p->b = b;
	p->section = section;
	p->common.position = FRAMES_NO_COMMON;
	return p;
}

bool cfi_compile(struct builder *b, const struct frames *section)
{
	scoped(free_pointer) struct program *p = program_new(b, section);
	struct frames_function function;

	for (struct cursor all = section->bytes; next_function(p, &all, &function);) {
		/* A function that the linker discarded is left at 0. */
		if (function.start && builder_offset(b, function.start, &p->offset))
			compile_function(p, function.code, p->offset + function.size);
	}
	return p->saw_signal;
}

void cfi_compile_at(struct builder *b, const struct frames *section, uint64_t start, uint64_t end)
{
	scoped(free_pointer) struct program *p = program_new(b, section);
	struct cursor all = section->bytes;
	struct frames_function function;

	if (!next_function(p, &all, &function))
		return;
	p->offset = start;
	compile_function(p, function.code, end);
}
