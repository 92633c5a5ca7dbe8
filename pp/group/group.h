/* A profile's buckets, summed by keys. */
#pragma once

#include "pp/group/keys.h"

struct group {
	struct count count;
	const struct event_total *event;
	int64_t covered;	/* the time over which it was counted */
	const uint64_t *values; /* one for each key */

	const struct spread *spread; /* for a row that stands for all events */

	/* For a row that was made from stacks. */
	struct count total; /* with its callees */
	uint32_t depth;	    /* in a tree */
	bool siblings_before, siblings_after;
	bool inlined;
};

struct groups {
	struct group *at;
	size_t len, cap;
	const struct key_list *keys;
	uint64_t *values;
};

/* Returns an empty group for a bucket, without its values. */
struct group group_for(const struct profile *profile, const struct key_list *keys,
		       const struct bucket *bucket);
/* Orders groups by their values, so that equal counts do not come in the order of reading. */
int group_compare_values(const struct profile *profile, const struct key_list *keys,
			 const struct group *a, const struct group *b);
/* Fills `out`, event by event and hottest first. The keys are borrowed. */
void groups_build(const struct profile *profile, const struct key_list *keys, struct groups *out);
/* Orders each event's groups by one key's value, then hottest first. */
void groups_sort_by_key(const struct profile *profile, struct groups *groups, size_t key);
/* Keeps, for each event, at most `limit` groups (0 for all) of `threshold` percent or more. */
void groups_trim(struct groups *groups, double threshold, uint64_t limit);
void groups_release(struct groups *groups);

/* Both return a negative number if the event does not measure time. */
double group_cpu_seconds(const struct group *group);
double group_cores(const struct group *group);
