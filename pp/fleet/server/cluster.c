#include "pp/fleet/server/cluster.h"

#include "libbase/clock.h"

#define IN_CLUSTER "FROM system.clusters WHERE cluster = '%s'"

struct error *cluster_visit(struct client *client, node_step *step, const char *argument,
			    bool skips_down)
{
	size_t asked = client->node;
	struct error *err = NULL;

	client->is_pinned = true;
	for (client->node = 0; !err && client->node < client->address.nodes.len; client->node++) {
		err = step(client, argument);
		if (err && err->kind == ERROR_BUSY && skips_down)
			error_free(TAKE(err));
	}
	client->is_pinned = false;
	client->node = asked;
	return err;
}

struct error *cluster_count_tables(struct client *client, const char *condition, uint64_t *out)
{
	return client_select_number(
		client, out, "SELECT count() FROM system.tables WHERE database = '%s' AND %s",
		client->address.database, condition);
}

/* Without internal_replication, ClickHouse writes each row to every replica, and each then copies
 * it to the others. Old servers do not show that setting. */
static struct error *check_replication(struct client *client, const char *cluster)
{
	uint64_t count;

	TRY(client_select_number(
		client, &count,
		"SELECT count() FROM system.columns WHERE database = 'system' AND table = 'clusters' AND name = 'internal_replication'"));
	if (count)
		TRY(client_select_number(client, &count,
					 "SELECT count() " IN_CLUSTER
					 " AND replica_num > 1 AND NOT internal_replication",
					 cluster));
	if (count)
		return error_remedy(
			error_usage("the cluster '%s' has replicas without internal_replication",
				    cluster),
			"add <internal_replication>true</internal_replication> to each of its shards");
	TRY(cluster_count_tables(client, "name = 'samples_shard' AND engine = 'ReplacingMergeTree'",
				 &count));
	return count ? error_remedy(error_usage("the database %s was made without replicas",
						client->address.database),
				    "name a new database, which the hosts then fill from their own")
		     : NULL;
}

/* A replica's name has the time in it. A node that was wiped then joins as a new replica, although
 * Keeper still lists the old one. */
static struct error *find_place(struct client *client, const char *cluster, struct replica *out)
{
	uint64_t shard;

	TRY(client_select_number(
		client, &shard,
		"SELECT toUInt64(if(uniqExact(shard_num) = 1, max(shard_num), 0)) " IN_CLUSTER
		" AND is_local",
		cluster));
	if (!shard)
		return error_remedy(
			error_usage(
				"%s does not find itself in exactly one shard of the cluster '%s'",
				client->address.nodes.at[client->node], cluster),
			"list each node as one replica, by its own address and port; see is_local in system.clusters");
	out->path = eformat("/everprof/%s/%s/%" PRIu64, cluster, client->address.database, shard);
	out->name = eformat("%s-%" PRId64, client->address.nodes.at[client->node], clock_wall());
	return NULL;
}

struct error *cluster_check(struct client *client, const char *cluster, struct replica *out)
{
	uint64_t replicas;
	uint64_t plain;

	TRY(client_select_number(client, &replicas, "SELECT toUInt64(max(replica_num)) " IN_CLUSTER,
				 cluster));
	if (!replicas)
		return error_remedy(error_usage("%s knows no cluster '%s'",
						client->address.nodes.at[client->node], cluster),
				    "name one of the remote_servers in its configuration");
	TRY(cluster_count_tables(client, "name = 'samples' AND engine != 'Distributed'", &plain));
	if (plain)
		return error_remedy(error_usage("the database %s was made for one node",
						client->address.database),
				    "leave --cluster out, or name a new database");
	if (replicas == 1 && !client->has_replicas)
		return NULL;
	return check_replication(client, cluster) ?: find_place(client, cluster, out);
}

void replica_release(struct replica *replica)
{
	free(TAKE(replica->path));
	free(TAKE(replica->name));
}
