/* A batch of slices as bytes, on its way from a host to a relay. */
#pragma once

#include "pp/profile/profile.h"

/* For a profile with BATCH_NEEDS. */
void wire_encode(const struct profile *profile, struct buf *out);
/* Fills in what batch_send() reads, and trusts nothing. Release `out` whatever the result. */
MUST_USE struct error *wire_decode(struct cursor *c, struct profile *out);
