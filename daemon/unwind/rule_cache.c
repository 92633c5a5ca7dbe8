#include "daemon/unwind/rule_cache.h"

#define WORD 8

static unsigned place_of(unsigned reg)
{
	unsigned place = 0;

	while (place < PLAIN_REGISTERS && plain_registers[place] != reg)
		place++;
	return place;
}

/* Leaves `out` as it is if the rule is not plain. */
static void make_plain(const struct rule *rule, struct cached_rule *out)
{
	const struct machine *machine = &machine_x86_64;
	uint64_t seen = 0;
	uint32_t slots = 0;

	if (rule->kind != RULE_COMPUTED || rule->flags || rule->link != machine->link ||
	    rule->base < 0 ||
	    (rule->base_register != machine->sp && rule->base_register != machine->fp))
		return;
	for (size_t i = 0; i < rule->save_count; i++) {
		struct save save = rule_save(rule, i);
		uint32_t words = (uint32_t)-save.value / WORD;
		unsigned place = place_of(save.reg);

		if (save.kind != SAVE_AT_OFFSET || save.value % WORD || seen >> save.reg & 1)
			return;
		seen |= UINT64_C(1) << save.reg;
		if (save.reg == machine->link && words == 1)
			continue;
		if (place == PLAIN_REGISTERS || !words || words >> PLAIN_SLOT_BITS)
			return;
		slots |= words << place * PLAIN_SLOT_BITS;
	}
	if (seen >> machine->link & 1)
		*out = (struct cached_rule){ out->key, (uint32_t)rule->base, true,
					     rule->base_register == machine->fp,
					     slots % (1U << PLAIN_REGISTERS * PLAIN_SLOT_BITS) };
}

void rule_cache_fill(const struct unwind_table *table, uint32_t offset, bool is_caller,
		     struct cached_rule set[2])
{
	struct cached_rule fresh = { .key = rule_key(table, offset),
				     .value = unwind_table_find(table, offset) };

	if (is_caller && table->machine == &machine_x86_64) {
		struct rule rule = unwind_table_rule(table, fresh.value);

		make_plain(&rule, &fresh);
	}
	if (is_caller)
		set[1] = set[0];
	set[!is_caller] = fresh;
}
