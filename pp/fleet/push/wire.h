/* Encodes and decodes a batch of slices that a host sends to a relay. */
#pragma once

#include "pp/profile/profile.h"

/* The profile must have been queried with BATCH_NEEDS. */
void wire_encode(const struct profile *profile, struct buf *out);
/* Fills in the members that batch_send() reads, and validates all input. Release `out` whatever the
 * result. */
MUST_USE struct error *wire_decode(struct cursor *c, struct profile *out);
