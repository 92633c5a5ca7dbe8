/* Builds the list of functions for an annotation from a profile. */
#pragma once

#include "pp/annotate/functions.h"

#define LISTING_NEEDS ((struct needs){ .keys = BY_ADDRESS, .call_sites = true })

void listing_build(struct listing *listing);
/* Whether a profile without samples of its own still has functions to list: those that were asked
 * for by name, and only call others. */
bool listing_has_callers(const struct profile *profile);
void listing_release(struct listing *listing);
double listing_percent(const struct listing *listing, uint32_t event, struct count count);
