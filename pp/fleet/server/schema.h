/* Creates, fills and expires a fleet's tables. doc/fleet.md says what they mean. */
#pragma once

#include "libbase/clock.h"
#include "libdb/format/tables.h"
#include "pp/fleet/server/client.h"

#define FLEET_PERIOD (10 * MINUTE)

enum fleet_table {
	TABLE_CONTEXTS,
	TABLE_CODE,
	TABLE_STACKS,
	TABLE_SAMPLES,
	TABLE_SLICES,
	TABLE_FACTS,
	/* A fleet of the first release lacks these until it is summarized. */
	TABLE_SUMS,
	TABLE_TOTALS,
	TABLE_SUMMARIES,
	TABLE_COUNT
};

/* The `tallies` column of a slice has FLEET_STATS_SUMS members of db_event_stats for each event.
 * fleet_stats_sum() returns a pointer to the member at an index in that order. */
#define FLEET_STATS_SUMS 11
uint64_t *fleet_stats_sum(struct db_event_stats *stats, size_t number);

/* Days count from 1970, in UTC. Days and periods are clamped to what ClickHouse's types hold. */
uint16_t fleet_day(int64_t time);
uint32_t fleet_period(int64_t time); /* the start of the time's FLEET_PERIOD, in seconds */

/* An inclusive range of days. A zeroed struct is empty. */
struct fleet_days {
	uint16_t first, last;
};

#define IN_DAYS "day >= toDate(%u) AND day <= toDate(%u)"

static inline void fleet_days_add(struct fleet_days *days, uint16_t day)
{
	days->first = MIN(days->first ?: day, day);
	days->last = MAX(days->last, day);
}

struct fleet_facts {
	bool is_ready;
	bool has_summaries;
	uint64_t identity;  /* changes when a node's tables are recreated */
	uint16_t first_day; /* earlier days have expired */
};

/* Also sets the client's `has_replicas`. */
MUST_USE struct error *schema_read(struct client *client, struct fleet_facts *out);
/* Gives a number that changes when another replica of a shard takes over; 0 without replicas. */
MUST_USE struct error *schema_read_replicas(struct client *client, uint64_t *out);
/* Like schema_read(), but first creates any missing tables. `cluster` is NULL for a single node. */
MUST_USE struct error *schema_ensure(struct client *client, const char *cluster,
				     struct fleet_facts *out);
/* Like schema_ensure(), but also adds the tables of summaries, and tells readers to use them. */
MUST_USE struct error *schema_ensure_summaries(struct client *client, const char *cluster,
					       struct fleet_facts *out);
/* The rows must have every column, in the order that schema.c lists them. */
MUST_USE struct error *schema_insert(struct client *client, enum fleet_table table,
				     const struct buf *rows);
/* Like schema_insert(), with the rows that a SELECT gives. */
MUST_USE struct error *schema_insert_select(struct client *client, enum fleet_table table,
					    const struct attachments *attached, const char *select);
/* Permanently deletes the days before `first_day`. Sets `days` to how many of them had slices. */
MUST_USE struct error *schema_expire(struct client *client, uint16_t first_day, uint64_t *days);
