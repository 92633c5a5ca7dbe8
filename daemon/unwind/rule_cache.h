/* Remembers the rules of recent addresses, so that most frames need no look at a table. The tables
 * are large, and seldom in the processor's caches. */
#pragma once

#include "libimage/unwind/table.h"

#define RULE_CACHE_SETS 4096
#define PLAIN_SLOT_BITS 5
#define PLAIN_REGISTERS 6

/* The callee-saved registers of x86-64, in the order of `slots`. */
static const uint8_t plain_registers[PLAIN_REGISTERS] = { 6, 3, 12, 13, 14, 15 };

/* Nearly all of x86-64's rules are plain: the frame's base is at a fixed distance from the stack or
 * frame pointer, the return address lies just below it, and saved registers a little further. */
struct cached_rule {
	uint64_t key;
	uint32_t value; /* if it is plain, that distance; otherwise its position in the table */
	uint32_t is_plain : 1, uses_frame_pointer : 1;
	/* For each register, how many words below the base it was saved; 0 if it was not. */
      uint32_t slots : PLAIN_REGISTERS *PLAIN_SLOT_BITS;
};

/* All zeroes is empty. */
struct rule_cache {
	struct cached_rule sets[RULE_CACHE_SETS][2];
};

/* Use rule_cache_find() instead. */
void rule_cache_fill(const struct unwind_table *table, uint32_t offset, bool is_caller,
		     struct cached_rule set[2]);

static inline uint64_t rule_key(const struct unwind_table *table, uint32_t offset)
{
	return (uint64_t)table->serial << 32 | offset;
}

/* `is_caller` is false for an interrupted instruction, which is less likely to come again. It gets
 * no plain rule, unless a caller had its offset. The result is valid until the next call. */
static inline const struct cached_rule *rule_cache_find(struct rule_cache *cache,
							const struct unwind_table *table,
							uint32_t offset, bool is_caller)
{
	uint64_t key = rule_key(table, offset);
	struct cached_rule *set = cache->sets[(key * 0x9e3779b97f4a7c15U >> 40) % RULE_CACHE_SETS];

	if (set[0].key != key && set[1].key != key)
		rule_cache_fill(table, offset, is_caller, set);
	return &set[set[0].key != key];
}
