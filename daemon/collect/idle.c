#include "daemon/collect/idle.h"

#include <fnmatch.h>

/* The list names the functions that work, not those that wait, because every idle driver waits in a
 * function of its own. If a list of those missed one, an idle machine would look busy. */
bool idle_is_interrupt_entry(const char *name)
{
	static const char *const globs[] = {
		"__do_softirq",	     "handle_softirqs", "do_softirq*",
		"irq_exit*",	     "do_IRQ",		"common_interrupt",
		"handle_irq_event*", "sysvec_*",	"smp_*_interrupt",
		"el1_irq",	     "el1_interrupt",	"flush_smp_call_function_*",
	};

	for (size_t i = 0; i < ARRAY_LEN(globs); i++) {
		if (*globs[i] == *name && fnmatch(globs[i], name, 0) == 0)
			return true;
	}
	return false;
}

bool idle_sample_is_work(const struct symtab *entries, const struct sample *sample)
{
	struct cursor chain = sample->chain;

	while (cursor_left(&chain)) {
		uint64_t address = cursor_u64(&chain);

		/* A return address may lie just past the end of its function. */
		if (symtab_find(entries, address - (address != sample->ip)))
			return true;
	}
	return false;
}
