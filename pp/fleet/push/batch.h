/* Sends the slices of one profile to a fleet, so that either all of them count or none does. */
#pragma once

#include "pp/fleet/server/schema.h"
#include "pp/profile/profile.h"

#define BATCH_KEYS                                                                        \
	(BY_SLICE | BY_APP | BY_COMM | BY_CGROUP | BY_PID | BY_TID | BY_CPU | BY_LABELS | \
	 BY_TITLE | BY_IMAGE | BY_LINE | BY_STACK)
#define BATCH_NEEDS      \
	((struct needs){ \
		.keys = BATCH_KEYS, .inlining = INLINING_LISTED, .merges_namesakes = true })

#define BATCH_SLICES 10000 /* far below the rows at which ClickHouse splits an insert */

/* Set `client`, `host`, `cluster` and `database`, and leave the rest zero. */
struct sender {
	struct client *client;
	const char *host;    /* NULL to use the host name in each slice */
	const char *cluster; /* the cluster in which to create the tables, or NULL */
	uint8_t database[DB_ID_SIZE];

	bool has_tables;
	struct fleet_facts facts;
	uint64_t replicas;     /* see schema_read_replicas() */
	SET(uint64_t) checked; /* the origins whose names these replicas were found to have */

	/* The ids of the contexts, code and stacks that were already sent for `day`. */
	uint16_t day;
	SET(uint64_t) sent;
};

/* Returns the id that distinguishes this sender's slices from all others. */
uint64_t sender_origin(const struct sender *sender);
/* Returns the number that chooses this sender's shard. */
uint16_t sender_lot(const struct sender *sender);
/* Sends the slices with attempt ids below `ceiling`. If a slice is committed several times, readers
 * count the commit with the lowest attempt id. */
MUST_USE struct error *batch_send(struct sender *sender, const struct profile *profile,
				  uint64_t ceiling);
/* Forgets what was sent. */
void sender_forget(struct sender *sender);
