/* Shares the items of one task between the calling thread and some helpers. The caller works too,
 * and never waits for a helper to start. Use from one thread. */
#pragma once

#include "libbase/util.h"

#define MAX_HELPERS 7

/* `own` belongs to the thread that does the item. */
typedef void team_task(void *context, void *own, size_t item);

struct team;

/* Each helper gets `own_size` zeroed bytes. Helpers start when needed, and leave when idle. */
NOT_NULL struct team *team_new(size_t own_size);
/* Returns once `task` has been called for each of the items. `own` is the caller's. */
void team_run(struct team *team, unsigned helpers, team_task *task, void *context, void *own,
	      size_t items);
void team_free(struct team *team); /* accepts NULL */
