/* The nodes of a fleet's cluster, and where each one stands among its shards and replicas. */
#pragma once

#include "pp/fleet/server/client.h"

typedef struct error *node_step(struct client *client, const char *argument);

/* Takes a step on each node of the client's address. With `skips_down`, it passes over those that
 * cannot be reached. */
MUST_USE struct error *cluster_visit(struct client *client, node_step *step, const char *argument,
				     bool skips_down);
/* Counts the current node's tables in the fleet's database that meet an SQL condition. */
MUST_USE struct error *cluster_count_tables(struct client *client, const char *condition,
					    uint64_t *out);

/* A node's place in a cluster with replicas. Zeroed, it stands for a fleet without any. */
struct replica {
	char *path; /* in Keeper or ZooKeeper, shared by the shard's replicas */
	char *name;
};

/* Fails unless the current node's tables suit the cluster, and finds its place there. `out` must
 * start zeroed. Release it whatever the result. */
MUST_USE struct error *cluster_check(struct client *client, const char *cluster,
				     struct replica *out);
void replica_release(struct replica *replica);
