/* What each call cost: the samples in the callee and below it. */
#pragma once

#include "pp/annotate/functions.h"

/* Returns a flag for each location: whether it is a selected call on a stack of that event. The
 * caller frees the array. */
bool *call_sites_find(const struct profile *profile, uint32_t event);
/* Fills in the calls of the listing's spots, which must have their lines by now. */
void call_sites_count(struct listing *listing);
