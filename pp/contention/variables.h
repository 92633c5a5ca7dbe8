/* Names for the data that contended cache lines hold. */
#pragma once

#include "pp/contention/lines.h"

/* Sets each site's `variable`, where it has one. */
void variables_name(struct profile *profile, struct site *sites, size_t count);
