/* Lists the events that this machine has, by trying each one. */
#pragma once

#include "events/pmu.h"

struct offer {
	char *name, *description;
	const char *kind; /* hardware, cache, software, pmu, vendor, tracepoint or breakpoint */
	bool can_sample, can_count;
};

struct offers {
	struct offer *at;
	size_t len, cap;
};

/* Appends the events whose name, kind or description has all the words, in any letter case. A word
 * may be a glob for the name. */
void offers_find(const struct texts *words, struct offers *out, struct texts *notes);
void offers_release(struct offers *offers);
