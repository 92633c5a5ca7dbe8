/* Lets the owner of a long background job slow it down, or cancel it. */
#pragma once

#include <stdbool.h>

struct db_pacer {
	/* Is called every few milliseconds of work, and may sleep. Returns false to cancel. */
	bool (*may_go_on)(void *context);
	void *context;
};

/* `pacer` may be NULL. */
static inline bool db_may_go_on(const struct db_pacer *pacer)
{
	return !pacer || pacer->may_go_on(pacer->context);
}
