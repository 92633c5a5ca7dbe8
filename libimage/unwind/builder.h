/* Puts an unwind table together from spans of code, which may come in any order. */
#pragma once

#include "libbase/intmap.h"
#include "libimage/facts.h"
#include "libimage/unwind/table.h"

/* A rule before it is packed. */
struct draft {
	uint8_t kind, flags;
	uint8_t base_register, link;
	int64_t base, earlier_base;
	uint64_t saved; /* which of `saves` apply, as bits */
	struct {
		uint8_t kind;
		int64_t value;
	} saves[MAX_REGISTERS];
};

struct span {
	uint64_t start, end; /* file offsets */
	uint32_t first_row, end_row;
};

struct built_row {
	uint32_t offset, rule;
};

/* Set the first four members, and leave the rest zero. */
struct builder {
	const struct machine *machine;
	const struct image_facts *facts;
	uint64_t file_size;
	bool may_improve; /* a debug file might add more rules */
	VEC(struct span) spans;
	size_t settled; /* the first `settled` spans are sorted and disjoint */
	VEC(struct built_row) rows;
	struct buf pool;
	struct intmap interned;
	bool span_is_open;
};

/* Returns false for an address that is not in the file's code. */
bool builder_offset(const struct builder *b, uint64_t address, uint64_t *offset);

/* Each returns a position in the pool, or 0 if the rule or expression does not fit. */
uint32_t builder_rule(struct builder *b, const struct draft *draft);
uint32_t builder_simple_rule(struct builder *b, enum rule_kind kind, unsigned flags);
uint32_t builder_expression(struct builder *b, struct cursor expression);

void builder_span(struct builder *b, uint64_t start, uint64_t end);
/* Sets the rule from this offset on, in the last span. A span's first rule applies from the span's
 * start. Offsets must not decrease. */
void builder_row(struct builder *b, uint64_t offset, uint32_t rule);
void builder_cover(struct builder *b, uint64_t start, uint64_t end, uint32_t rule);
/* Sorts the spans. Spans that were settled earlier win over newer ones, which only fill gaps. */
void builder_settle(struct builder *b);
/* The first of the settled spans that ends above the offset, or NULL. */
const struct span *builder_next(const struct builder *b, uint64_t offset);

void builder_finish(struct builder *b, struct buf *out);
void builder_release(struct builder *b);

/* Returns the rule at a function's first instruction, with `pushed` more bytes on the stack. */
struct draft draft_at_entry(const struct machine *machine, int64_t pushed);

static inline void draft_save(struct draft *draft, uint64_t reg, enum save_kind kind, int64_t value)
{
	if (reg >= MAX_REGISTERS)
		return;
	draft->saves[reg].kind = (uint8_t)kind;
	draft->saves[reg].value = value;
	draft->saved &= ~(UINT64_C(1) << reg);
	draft->saved |= (uint64_t)(kind != SAVE_SAME) << reg;
}
