/* A database as the queue of what a fleet lacks. The position is kept in the fleet alone. */
#pragma once

#include "pp/fleet/push/position.h"

/* Set the first two, and leave the rest zero. */
struct queue {
	struct query query; /* the database, where to find debug files, and the earliest time */
	struct sender sender;

	bool is_located; /* the rest is what the fleet has said, and what was sent since */
	struct fleet_position position;
	int64_t checked_until;

	uint64_t slices, samples; /* sent so far */
	struct texts notes;
};

/* Sends all that is due. After a failure it may simply be called again. */
MUST_USE struct error *queue_drain(struct queue *queue);
void queue_release(struct queue *queue);
