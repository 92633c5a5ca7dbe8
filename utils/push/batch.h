/* Sends the slices of one profile to a fleet, so that they count wholly or not at all. */
#pragma once

#include "pp/fleet/schema.h"
#include "pp/query/profile.h"

#define BATCH_NEEDS                                                                          \
	(NEED_SLICES | NEED_APP | NEED_COMM | NEED_CGROUP | NEED_PID | NEED_TID | NEED_CPU | \
	 NEED_LABELS | NEED_IMAGE | NEED_LINE | NEED_INLINE_NAMES | NEED_STACKS | NEED_NO_PARTING)

/* Set the first three, and leave the rest zero. */
struct sender {
	struct client *client;
	const char *host; /* NULL for each slice's own */
	uint8_t database[DB_ID_SIZE];

	/* The contexts, code and stacks that the fleet has for this day. */
	uint16_t day;
	SET(uint64_t) sent;
};

/* What tells this sender's slices from all others. */
uint64_t sender_origin(const struct sender *sender);
/* After a failure, sender_forget() must come before the next call. */
MUST_USE struct error *batch_send(struct sender *sender, const struct profile *profile);
void sender_forget(struct sender *sender);
