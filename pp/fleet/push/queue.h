/* Treats a database as the queue of slices that a fleet lacks. Only the fleet stores how far
 * pushing has got. */
#pragma once

#include "pp/fleet/push/position.h"

/* Set `query` and `sender`, and leave the rest zero. */
struct queue {
	struct query query; /* the database, where to find debug files, and the earliest time */
	struct sender sender;

	/* `position` is valid: the fleet's last answer, plus what was sent since. */
	bool is_located;
	struct fleet_position position;
	int64_t checked_until;

	uint64_t slices, samples; /* sent so far */
	struct texts notes;
};

/* Sends all slices that the fleet lacks. It is safe to call again after a failure. */
MUST_USE struct error *queue_drain(struct queue *queue);
void queue_release(struct queue *queue);
