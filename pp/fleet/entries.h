/* Turns the ids in a fleet's samples into a profile's contexts, locations and calls. */
#pragma once

#include "pp/fleet/inquiry.h"

#define CONTEXT_COLUMNS "event, app, comm, cgroup, labels"

struct entry {
	uint64_t id;
	/* The index of a location in the profile, or of a context in `contexts`. */
	uint32_t number;
	enum frame_role role; /* of a location */
	struct shown_stack stack;
	bool is_known;
};

struct entry_set {
	struct entry *at;
	size_t len, cap;
	struct hash_index index;
};

/* A zeroed struct is empty. */
struct entries {
	struct entry_set of[TABLE_STACKS + 1];
	struct db_tables contexts; /* the fetched contexts, with all their names */
};

/* Marks an id as one to fetch. Returns the index of its entry in the table's set. */
uint32_t entries_want(struct entries *entries, enum fleet_table table, uint64_t id);
/* Fetches the rows of all wanted entries, and fills in each entry. */
MUST_USE struct error *entries_fetch(struct entries *entries, struct inquiry *inquiry);
void entries_release(struct entries *entries);

/* Reads CONTEXT_COLUMNS. */
struct db_context entries_read_context(struct cursor *c, struct strpool *strings);
