/* A fleet's tables: making, filling and expiring them. doc/fleet.md says what they mean. */
#pragma once

#include "libbase/clock.h"
#include "libdb/format/tables.h"
#include "pp/fleet/client.h"

#define FLEET_PERIOD (10 * MINUTE)

enum fleet_table {
	TABLE_CONTEXTS,
	TABLE_CODE,
	TABLE_STACKS,
	TABLE_SAMPLES,
	TABLE_SLICES,
	TABLE_FACTS,
	TABLE_COUNT
};

/* The members of a db_event_stats that a slice's `event_stats` has for each event, in order. */
#define FLEET_STATS_SUMS 11
uint64_t *fleet_stats_sum(struct db_event_stats *stats, size_t number);

/* Days count from 1970, in UTC. Both stay within what ClickHouse's types hold. */
uint16_t fleet_day(int64_t time);
uint32_t fleet_period(int64_t time); /* in seconds */

struct fleet_facts {
	bool is_ready;
	uint64_t identity;  /* changes when a node's tables are made anew */
	uint16_t first_day; /* earlier ones have expired */
};

MUST_USE struct error *schema_read(struct client *client, struct fleet_facts *out);
/* The same, after creating what is missing. `cluster` is NULL for one node. */
MUST_USE struct error *schema_ensure(struct client *client, const char *cluster,
				     struct fleet_facts *out);
/* The rows have every column, in the order of schema.c. */
MUST_USE struct error *schema_insert(struct client *client, enum fleet_table table,
				     const struct buf *rows);
/* Deletes the days before `first_day` for good, and counts those that had slices. */
MUST_USE struct error *schema_expire(struct client *client, uint16_t first_day, uint64_t *days);
