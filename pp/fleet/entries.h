/* Turns the ids in a fleet's samples into a profile's contexts, places and calls. */
#pragma once

#include "pp/fleet/inquiry.h"

#define CONTEXT_COLUMNS "event, app, comm, cgroup, labels"

struct entry {
	uint64_t id;
	uint32_t number; /* in the profile; of a call, plus one; of a context, in `contexts` */
	bool is_known;
};

struct entry_set {
	struct entry *at;
	size_t len, cap;
	struct hash_index index;
};

/* All zeroes is empty. */
struct entries {
	struct entry_set of[TABLE_STACKS + 1];
	struct db_tables contexts; /* with all their names */
};

/* Gives its position in its set. */
uint32_t entries_want(struct entries *entries, enum fleet_table table, uint64_t id);
/* Gives each wanted entry its number. */
MUST_USE struct error *entries_fetch(struct entries *entries, struct inquiry *inquiry);
void entries_release(struct entries *entries);

/* Reads CONTEXT_COLUMNS. */
struct db_context entries_read_context(struct cursor *c, struct strpool *strings);
