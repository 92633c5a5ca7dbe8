#include "pp/fleet/server/schema.h"

#include "libbase/text/text.h"
#include "pp/fleet/server/cluster.h"
#include "pp/fleet/server/rowbinary.h"

#define SCHEMA 1
#define SUMMARIES 1 /* the version of their tables */
#define SHARD "_shard"
#define FINE_INDEX " SETTINGS index_granularity = 1024"
#define DELETE_TIMEOUT HOUR
#define DELETE_PAUSE (200 * MILLISECOND)
#define LAST_DAY 49000 /* in 2104 */

/* Every table also begins with the columns `day`, which chooses the partition, and `lot`, which
 * chooses the shard. Rows that are equal in `order` are duplicates, which ClickHouse drops as it
 * merges. */
static const struct {
	const char *name, *columns, *order, *settings;
} tables[TABLE_COUNT] = {
	[TABLE_CONTEXTS] = { "contexts",
			     "id UInt64, event String, app String, comm String, cgroup String, labels String",
			     "id" },
	[TABLE_CODE] = { "code",
			 "id UInt64, image UInt64, function UInt64, "
			 "image_id String, path String, build_id String, debuglink String, "
			 "kind UInt32, debuglink_crc UInt32, image_flags UInt32, "
			 "symbol_start UInt64, symbol_size UInt32, "
			 "raw_name String, symbol String, aliases String, defined_in String, "
			 "address UInt64, lines Array(UInt32), files Array(String), "
			 "spelt_files Array(String), md5s Array(String), inlined Array(String)",
			 "image, function, id" },
	[TABLE_STACKS] = { "stacks", "id UInt64, places Array(UInt64)", "places" },
	[TABLE_SAMPLES] = { "samples",
			    "period UInt32, attempt UInt64, event UInt64, app UInt64, context UInt64, "
			    "pid UInt32, tid UInt32, cpu UInt32, image UInt64, function UInt64, "
			    "place UInt64, route UInt64, stack UInt64, samples UInt64, weight UInt64",
			    "period, lot, context, image, function, place, route, stack, pid, tid, cpu, attempt" },
	[TABLE_SLICES] = { "slices",
			   "origin UInt64, source UInt64, host String, attempt UInt64, "
			   "first_slice UInt64, last_slice UInt64, "
			   "since_ns Int64, until_ns Int64, covered_ns Int64, mark String, "
			   "run UInt32, boot_id String, cgroup String, command String, "
			   "flags UInt32, cpus UInt32, rolled_up UInt8, samples UInt64, "
			   "counters Array(UInt64), events Array(String), event_flags Array(UInt32), "
			   "frequencies Array(UInt64), periods Array(UInt64), tallies Array(UInt64)",
			   "origin, until_ns, attempt" },
	[TABLE_FACTS] = { "facts", "name String, value UInt64", "name, value" },
	[TABLE_SUMS] = { "sums",
			 "attempt UInt64, event UInt64, app UInt64, context UInt64, image UInt64, "
			 "function UInt64, place UInt64, samples UInt64, weight UInt64",
			 "attempt, context, function", FINE_INDEX },
	[TABLE_TOTALS] = { "totals",
			   "attempt UInt64, run UInt32, cgroup String, command String, flags UInt32, "
			   "rolled_up UInt8, events Array(String), event_flags Array(UInt32), "
			   "frequencies Array(UInt64), periods Array(UInt64), is_watched UInt8, "
			   "last_attempt UInt64, last_ns Int64, slice_count UInt64, sample_count UInt64, "
			   "figures Array(UInt64), highs Array(UInt64)",
			   "attempt, last_attempt", FINE_INDEX },
	[TABLE_SUMMARIES] = { "summaries",
			      "fingerprint UInt64, attempt UInt64, slice_count UInt64, "
			      "marks Array(String), chains Array(Int64)",
			      "fingerprint, attempt", FINE_INDEX },
};

uint64_t *fleet_stats_sum(struct db_event_stats *stats, size_t number)
{
	uint64_t *sums[FLEET_STATS_SUMS] = { &stats->samples,
					     &stats->weight,
					     &stats->cpu_ns,
					     &stats->throttled,
					     &stats->skipped,
					     &stats->omitted,
					     &stats->lost[DB_LOST_RING],
					     &stats->lost[DB_LOST_STORE],
					     &stats->lost[DB_LOST_DAMAGE],
					     &stats->enabled_ns,
					     &stats->running_ns };

	return sums[number];
}

uint16_t fleet_day(int64_t time)
{
	return (uint16_t)MIN(MAX(time / DAY, 1), LAST_DAY);
}

uint32_t fleet_period(int64_t time)
{
	return (uint32_t)(MIN(MAX(time, 0), LAST_DAY * DAY) / FLEET_PERIOD * FLEET_PERIOD / SECOND);
}

/* Returns a table's name and its columns, as an INSERT needs them. The caller frees the text. */
static char *target_of(enum fleet_table table, const char *suffix)
{
	scoped(texts_release) struct texts columns = { 0 };
	struct buf target = { 0 };

	text_split(tables[table].columns, &columns);
	buf_printf(&target, "%s%s (day, lot", tables[table].name, suffix);
	vec_each(column, &columns)
		buf_printf(&target, ", %.*s", (int)strcspn(*column, " "), *column);
	buf_byte(&target, ')');
	return buf_text(&target);
}

static struct error *insert(struct client *client, enum fleet_table table, const char *suffix,
			    const struct buf *rows)
{
	scoped(free_pointer) char *target = target_of(table, suffix);

	return client_insert(client, target, rows);
}

struct error *schema_insert_select(struct client *client, enum fleet_table table,
				   const struct attachments *attached, const char *select)
{
	scoped(free_pointer) char *target = target_of(table, "");

	return client_insert_select(client, target, attached, select);
}

struct error *schema_insert(struct client *client, enum fleet_table table, const struct buf *rows)
{
	return insert(client, table, "", rows);
}

static void put_fact(struct buf *out, const char *name, uint64_t value)
{
	row_put(out, fleet_day(0), 2);
	row_put(out, 0, 2);
	row_put_text(out, name);
	row_put(out, value, 8);
}

struct error *schema_read(struct client *client, struct fleet_facts *out)
{
	struct cursor c;

	TRY(client_select(
		client, NULL, &c,
		"SELECT maxIf(value, name = 'schema'), sumIf(value, name = 'born'), maxIf(value, name = 'first_day'), maxIf(value, name = 'summaries'), maxIf(value, name = 'replicas') FROM facts"));
	bool has_row = cursor_left(&c);
	uint64_t schema = has_row ? row_u64(&c) : 0;

	*out = (struct fleet_facts){ .is_ready = schema };
	out->identity = has_row ? row_u64(&c) : 0;
	out->first_day = has_row ? (uint16_t)row_u64(&c) : 0;
	out->has_summaries = has_row && row_u64(&c) == SUMMARIES;
	client->has_replicas = cursor_left(&c) && row_u64(&c);
	c.overrun |= cursor_left(&c) > 0;
	TRY(client_check(client, &c));
	if (schema > SCHEMA)
		return error_remedy(error_failed("this fleet has schema %" PRIu64
						 ", which is newer than %d",
						 schema, SCHEMA),
				    "upgrade Everprof here");
	return NULL;
}

struct error *schema_read_replicas(struct client *client, uint64_t *out)
{
	*out = 0;
	return client->has_replicas
		       ? client_select_number(client, out, "SELECT sum(value) FROM nodes")
		       : NULL;
}

static struct error *count_spread(struct client *client, uint64_t *out)
{
	return cluster_count_tables(client, "name = 'samples' AND engine = 'Distributed'", out);
}

/* Keeper would drop an insert that repeats one which only a dead replica has, so that check is off.
 */
static char *engine_for(enum fleet_table table, const struct replica *replica)
{
	const char *settings = tables[table].settings ?: "";

	if (!replica->path)
		return eformat("ReplacingMergeTree() PARTITION BY day ORDER BY (%s)%s",
			       tables[table].order, settings);
	return eformat(
		"ReplicatedReplacingMergeTree('%s/%s', '%s') PARTITION BY day ORDER BY (%s)%s%s replicated_deduplication_window = 0",
		replica->path, tables[table].name, replica->name, tables[table].order, settings,
		*settings ? "," : " SETTINGS");
}

static struct error *create_table(struct client *client, const char *cluster, const char *name,
				  const char *columns, const char *engine)
{
	const char *db = client->address.database;

	TRY(client_do(client,
		      "CREATE TABLE IF NOT EXISTS `%s`.%s%s (day Date, lot UInt16, %s) ENGINE = %s",
		      db, name, cluster ? SHARD : "", columns, engine));
	return !cluster ? NULL
			: client_do(client,
				    "CREATE TABLE IF NOT EXISTS `%s`.%s AS `%s`.%s" SHARD
				    " ENGINE = Distributed('%s', '%s', '%s" SHARD "', lot)",
				    db, name, db, name, cluster, db, name);
}

/* This table is not replicated, so its sum over the shards tells which replicas answer. */
static struct error *create_nodes(struct client *client, const char *cluster)
{
	scoped(buf_release) struct buf row = { 0 };
	uint64_t count;

	TRY(create_table(client, cluster, "nodes", "name String, value UInt64",
			 "MergeTree() ORDER BY name"));
	TRY(client_select_number(client, &count, "SELECT count() FROM nodes" SHARD));
	put_fact(&row, "born", (uint64_t)clock_wall());
	return count ? NULL : client_insert(client, "nodes" SHARD, &row);
}

static struct error *create_on_node(struct client *client, const char *cluster)
{
	scoped(replica_release) struct replica replica = { 0 };
	scoped(buf_release) struct buf rows = { 0 };
	uint64_t facts;

	TRY(client_do(client, "CREATE DATABASE IF NOT EXISTS `%s`", client->address.database));
	if (cluster)
		TRY(cluster_check(client, cluster, &replica));
	for (enum fleet_table i = 0; i < TABLE_COUNT; i++) {
		scoped(free_pointer) char *engine = engine_for(i, &replica);

		TRY(create_table(client, cluster, tables[i].name, tables[i].columns, engine));
	}
	if (replica.path)
		TRY(create_nodes(client, cluster));
	TRY(client_select_number(client, &facts, "SELECT count() FROM facts%s",
				 cluster ? SHARD : ""));
	put_fact(&rows, "schema", SCHEMA);
	put_fact(&rows, "born", (uint64_t)clock_wall());
	if (replica.path)
		put_fact(&rows, "replicas", 1);
	return facts ? NULL : insert(client, TABLE_FACTS, cluster ? SHARD : "", &rows);
}

/* The fleet answers without a replica that was wiped or added, so each one has to be asked. */
static struct error *complete_replica(struct client *client, const char *cluster)
{
	uint64_t count = 0;
	struct error *err = cluster_count_tables(client, "engine = 'Distributed'", &count);

	if (err && !client->lacks_table)
		return err;
	error_free(err);
	return count > TABLE_COUNT ? NULL : create_on_node(client, cluster);
}

static struct error *check_cluster(struct client *client, const char *cluster)
{
	scoped(replica_release) struct replica replica = { 0 };

	TRY(cluster_check(client, cluster, &replica));
	if (!client->has_replicas || client->has_visited)
		return NULL;
	TRY(cluster_visit(client, complete_replica, cluster, true));
	client->has_visited = true;
	return NULL;
}

static bool is_spread(struct client *client)
{
	uint64_t count = 0;

	return !failed(count_spread(client, &count)) && count;
}

struct error *schema_ensure(struct client *client, const char *cluster, struct fleet_facts *out)
{
	struct error *err = schema_read(client, out);

	if (!err && out->is_ready)
		return cluster ? check_cluster(client, cluster) : NULL;
	if (err && !client->lacks_table)
		return err;
	/* Tables are missing. Do not add single-node tables to a cluster's database. */
	if (!cluster && is_spread(client))
		return err
			       ?: error_remedy(
					  error_failed("this cluster's tables are not complete"),
					  "push once with --cluster and every node's address");
	error_free(err);
	if (!cluster && client->address.nodes.len > 1)
		return error_remedy(
			error_usage("the tables are not there yet, and these are several nodes"),
			"add --cluster NAME");
	/* ClickHouse gives the same error for a shard that lacks the tables and one that is
	 * down. */
	err = cluster_visit(client, create_on_node, cluster, false);
	if (err && err->kind == ERROR_BUSY && cluster && is_spread(client))
		return error_remedy(err, SHARD_REMEDY);
	TRY(err);
	err = schema_read(client, out);
	if (err && client->lacks_table)
		return error_remedy(
			err, SHARD_REMEDY
			", or push once to every node of the cluster: --to clickhouse://NODE,NODE,.../DATABASE");
	return err;
}

struct error *schema_ensure_summaries(struct client *client, const char *cluster,
				      struct fleet_facts *out)
{
	scoped(buf_release) struct buf fact = { 0 };
	uint64_t spread;
	uint64_t count;

	TRY(schema_read(client, out));
	TRY(count_spread(client, &spread));
	if (cluster)
		TRY(cluster_visit(client, create_on_node, cluster, client->has_replicas));
	else if (!spread)
		TRY(create_on_node(client, NULL));
	struct error *err = client_select_number(client, &count, "SELECT count() FROM summaries");

	if (err && client->lacks_table)
		return error_remedy(
			err, SHARD_REMEDY
			", or create the tables of summaries with --cluster NAME and every node's address");
	TRY(err);
	put_fact(&fact, "summaries", SUMMARIES);
	return out->has_summaries ? NULL : schema_insert(client, TABLE_FACTS, &fact);
}

/* Deletes a day's rows, and waits until ClickHouse has done so in the background. */
static struct error *delete_day(struct client *client, const char *table, const char *day)
{
	struct timespec pause = ns_timespec(DELETE_PAUSE);

	TRY(client_do(client, "ALTER TABLE `%s`.%s DELETE WHERE day = '%s'",
		      client->address.database, table, day));
	for (int64_t waited = 0; waited < DELETE_TIMEOUT; waited += DELETE_PAUSE) {
		uint64_t is_left;

		TRY(client_select_number(client, &is_left,
					 "SELECT toUInt64(1) FROM %s WHERE day = '%s' LIMIT 1",
					 table, day));
		if (!is_left)
			return NULL;
		nanosleep(&pause, NULL);
	}
	return error_remedy(
		error_failed(
			"the expired days are hidden, but ClickHouse is still deleting %s from the table %s",
			day, table),
		"see its table system.mutations, and run this again later");
}

/* A large fleet's day exceeds max_partition_size_to_drop. Only newer servers let a statement lift
 * that limit. */
static struct error *drop_day(struct client *client, const char *table, const char *day)
{
	scoped(free_pointer) char *drop = eformat("ALTER TABLE `%s`.%s DROP PARTITION '%s'",
						  client->address.database, table, day);
	struct error *err = client_do(client, "%s", drop);
	uint64_t can_lift;

	if (!err || !client->refused_drop)
		return err;
	error_free(err);
	TRY(client_select_number(
		client, &can_lift,
		"SELECT count() FROM system.settings WHERE name = 'max_partition_size_to_drop'"));
	return can_lift ? client_do(client, "%s SETTINGS max_partition_size_to_drop = 0", drop)
			: delete_day(client, table, day);
}

static struct error *expire_table(struct client *client, const char *table, const char *expired)
{
	scoped(strpool_release) struct strpool days = { 0 };
	struct cursor c;

	TRY(client_select(client, NULL, &c, "SELECT toString(day) FROM %s WHERE %s GROUP BY day",
			  table, expired));
	while (cursor_left(&c)) {
		const char *day = strpool_get(&days, row_text(&c, &days));

		c.overrun |= day[strspn(day, "0123456789-")] != 0;
	}
	TRY(client_check(client, &c));
	vec_each(day, &days.texts)
		TRY(drop_day(client, table, *day));
	return NULL;
}

static struct error *expire_on_node(struct client *client, const char *expired)
{
	uint64_t spread;

	TRY(count_spread(client, &spread));
	/* In this order, no commit outlives its rows. */
	for (int i = TABLE_COUNT - 1; i >= 0; i--) {
		scoped(free_pointer) char *table =
			eformat("%s%s", tables[i].name, spread ? SHARD : "");
		struct error *err = i == TABLE_FACTS ? NULL : expire_table(client, table, expired);

		if (err && !(i > TABLE_FACTS && client->lacks_table))
			return err;
		error_free(err);
	}
	return NULL;
}

static struct error *count_days(struct client *client, const char *expired, uint64_t *out)
{
	return client_select_number(client, out, "SELECT uniqExact(day) FROM slices WHERE %s",
				    expired);
}

struct error *schema_expire(struct client *client, uint16_t first_day, uint64_t *days)
{
	scoped(free_pointer) char *expired = eformat("day < toDate(%u)", first_day);
	scoped(buf_release) struct buf fact = { 0 };
	struct fleet_facts facts;
	uint64_t left;

	TRY(schema_read(client, &facts));
	TRY(count_days(client, expired, days));
	/* Once this fact is stored, readers ignore the expired days and hosts do not resend
	 * them. */
	put_fact(&fact, "first_day", first_day);
	if (first_day > facts.first_day)
		TRY(schema_insert(client, TABLE_FACTS, &fact));
	/* A replica that is down drops the days when it is back. */
	TRY(cluster_visit(client, expire_on_node, expired, client->has_replicas));
	TRY(count_days(client, expired, &left));
	return left ? error_remedy(
			      error_failed(
				      "the expired days are hidden, but other shards still store them"),
			      "give every node: --to clickhouse://NODE,NODE,.../DATABASE")
		    : NULL;
}
