/* Adds each service's memory, pressure, throttling and OOM kills to a slice, as rows of the events
 * in libdb/usage/events.h. It reads only about processes that were sampled. Use from one thread. */
#pragma once

#include "libdb/format/log.h"

struct usage;

NOT_NULL struct usage *usage_new(void);
/* Call for each slice in turn, once it has been translated. */
void usage_add(struct usage *usage, struct db_batch *batch);
void usage_free(struct usage *usage); /* accepts NULL */
