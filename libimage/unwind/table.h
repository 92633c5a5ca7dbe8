/* An image's unwind table: for each offset in its file, the rule that finds the caller. The worker
 * writes it, so nothing in it is trusted. doc/format.md describes the format. */
#pragma once

#include "libbase/cursor.h"
#include "libimage/unwind/machine.h"

#define UNWIND_VERSION 3
#define UNWIND_PAGE_BITS 12
#define UNWIND_POOL_WORDS (UINT32_C(1) << (32 - UNWIND_PAGE_BITS))

enum rule_kind {
	RULE_NONE,
	RULE_COMPUTED,
	RULE_OUTERMOST,
	RULE_FRAME_POINTER,
	/* Just after clone(), where a new thread has no caller: as RULE_COMPUTED, unless the result
	 * of the system call is 0. */
	RULE_AFTER_CLONE,
	/* Go's functions that go over to the thread's own stack. The caller is where the goroutine
	 * stopped, or for the last two the caller of that. Without such a place, the first is
	 * outermost and the second follows the frame pointer. The third has none. */
	RULE_GO_GROWS,
	RULE_GO_SWITCHES,
	RULE_GO_SWITCHES_FRAMELESS,
};

enum rule_flag {
	RULE_SIGNAL = 1 << 0, /* the frame above was interrupted by a signal, and made no call */
	RULE_BASE_EXPRESSION = 1 << 1,
	/* Reached by a return without a call; the code starts a byte later. */
	RULE_TRAMPOLINE = 1 << 2,
	/* Unless a goroutine is being unwound from where it stopped, follow the frame pointer
	 * instead: in a caller, or also in the interrupted function. */
	RULE_LEAF_ONLY = 1 << 3,
	RULE_STOPPED_ONLY = 1 << 4,
	RULE_CHANGES_GOROUTINE = 1 << 5, /* the callers do not work for the thread's current one */
};

/* How a register of the caller is found. "Base" is DWARF's canonical frame address. */
enum save_kind {
	SAVE_UNDEFINED,
	SAVE_AT_OFFSET,
	SAVE_IS_OFFSET,
	SAVE_IN_REGISTER,
	SAVE_AT_EXPRESSION,
	SAVE_IS_EXPRESSION,
	SAVE_SAME, /* never stored */
};

struct save {
	uint8_t reg, kind;
	int32_t value; /* an offset from the base, a register, or an expression's position */
};

#define SAVE_VALUE_BITS 23

struct rule {
	uint8_t kind, flags;
	uint8_t base_register, link;
	int32_t base; /* an offset from that register, or an expression's position */
	uint32_t save_count;
	const uint8_t *saves;
};

struct unwind_table {
	const struct machine *machine; /* NULL if the image's machine is unsupported */
	uint32_t serial;	       /* no two tables of this process share one */
	bool may_improve;	       /* much code has no rules, and there was no debug file */
	uint64_t base; /* for a jitdump's table, the address from which its offsets count */
	uint32_t page_count, row_count;
	const uint32_t *pages, *rows;
	struct cursor pool;
	struct buf bytes;
};

/* Takes over `bytes`. */
MUST_USE struct error *unwind_table_open(struct buf *bytes, struct unwind_table *out);
void unwind_table_release(struct unwind_table *table);
/* Returns the total size in bytes of all open tables. */
size_t unwind_tables_size(void);
/* Returns the pool position of the rule for a file offset. Position 0 holds RULE_NONE. */
uint32_t unwind_table_find(const struct unwind_table *table, uint64_t offset);
struct cursor unwind_table_expression(const struct unwind_table *table, int32_t position);

static inline struct rule unwind_table_rule(const struct unwind_table *table, uint32_t position)
{
	struct cursor c = table->pool;

	cursor_take(&c, (uint64_t)position * 4);
	uint32_t head = cursor_le32(&c);
	int32_t base = (int32_t)cursor_le32(&c);
	uint32_t count = MIN(head >> 24, MAX_REGISTERS);
	const uint8_t *saves = cursor_take(&c, (uint64_t)count * 4);

	return (struct rule){ head & 15,
			      (uint8_t)(head >> 4),
			      head >> 12 & 63,
			      head >> 18 & 63,
			      base,
			      saves ? count : 0,
			      saves };
}

static inline struct save rule_save(const struct rule *rule, size_t index)
{
	uint32_t word;

	memcpy(&word, rule->saves + index * sizeof(word), sizeof(word));
	word = le32toh(word);
	return (struct save){ word & 63, word >> 6 & 7, (int32_t)word >> (32 - SAVE_VALUE_BITS) };
}
