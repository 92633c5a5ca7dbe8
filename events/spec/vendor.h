/* The processor makers' own names for events, from libpfm4. Use from one thread. */
#pragma once

#include "events/pmu.h"

/* Returns NULL if libpfm4 is available, or else a hint on how to get it. */
const char *vendor_missing_hint(void);
/* Sets the kind and the encodings. Leaves `encoding_count` 0 for a name that no PMU here has. */
MUST_USE struct error *vendor_encode(const char *name, const struct pmus *pmus, struct event *out);
/* Appends a name and a description for each event and unit mask. */
void vendor_list(struct texts *pairs);
