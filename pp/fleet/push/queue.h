/* Treats a database as the queue of slices that a fleet, or another receiver, lacks. The queue
 * does not store how far pushing has got. */
#pragma once

#include "pp/fleet/push/position.h"

/* A receiver other than a fleet. */
struct outlet {
	struct needs needs; /* of the profiles that it is sent; they include BY_SLICE */
	/* Sets the position's `last` and `end` for the database with this id. */
	struct error *(*locate)(struct outlet *outlet, const uint8_t database[DB_ID_SIZE],
				struct fleet_position *out);
	struct error *(*send)(struct outlet *outlet, const struct profile *profile);
};

/* Set `query`, and `sender` or `outlet`, and leave the rest zero. */
struct queue {
	struct query query; /* the database, where to find debug files, and the earliest time */
	struct sender sender;
	struct outlet *outlet; /* NULL for a fleet */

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
