/* Parses the terms between the slashes of cpu/event=0x3c,umask=0/ or page-faults/period=10/. */
#pragma once

#include "events/pmu.h"

/* Takes period=, freq= and name= out of the list. The caller frees `*name`, which is left alone if
 * there is no name=. */
MUST_USE struct error *terms_take_own(struct texts *terms, struct rate *rate, char **name);
/* Sets the kind and the encodings. `unit` names a PMU; "cpu" stands for every type of core. */
MUST_USE struct error *terms_encode(const struct pmus *pmus, const char *unit,
				    const struct texts *terms, struct event *out);
/* Returns the PMU that has an event of this name ("cpu" for the cores), or NULL. */
const char *terms_find_unit(const struct pmus *pmus, const char *name);
/* Whether the name has the form rNNN: a raw event code for the cores, in hex. */
bool terms_is_raw(const char *name, uint64_t *code);
