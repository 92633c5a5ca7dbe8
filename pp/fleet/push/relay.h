/* The two requests that a host makes of a relay, and the relay's answers. A host sends names and
 * counts. Only the relay assigns the ids and the host name, so no host can pose as another. */
#pragma once

#include "pp/fleet/push/position.h"

/* The host's side. These work like position_ask() and batch_send(). */
MUST_USE struct error *relay_ask(struct sender *sender, int64_t since, struct fleet_position *out);
MUST_USE struct error *relay_send(struct sender *sender, const struct profile *profile,
				  uint64_t ceiling);

/* The relay's side. The sender's `host` is the one that has logged in. */
MUST_USE struct error *relay_answer(struct sender *sender, struct cursor request,
				    struct buf *reply);
