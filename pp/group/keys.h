/* What rows can be grouped by. --by and every format read this one table. */
#pragma once

#include "pp/profile/profile.h"

enum key_type {
	KEY_TEXT,    /* a number in the profile's strings */
	KEY_PATH,    /* the same, but people see its base name where that is enough */
	KEY_LIST,    /* the same, for a text whose items LIST_MARK parts */
	KEY_NUMBER,  /* plus one */
	KEY_ADDRESS, /* plus one */
	KEY_TIME,    /* nanoseconds, plus one */
};

struct key {
	const char *name;
	enum key_type type;
	unsigned mask; /* of enum query_key */
	/* 0 stands for unknown. */
	uint64_t (*get)(const struct profile *profile, const struct bucket *bucket);
	const char *unknown; /* what text shows for that */
};

#define MAX_KEYS 24

/* The event always comes first. */
struct key_list {
	const struct key *at[MAX_KEYS];
	size_t len;
};

/* Appends the keys of a comma-separated list that are not there yet. */
MUST_USE struct error *keys_parse(const char *list, struct key_list *keys);
/* Appends the keys that qualify `symbol` and `line`, if those are there: defined_in and aliases;
 * and with `inlines`, inlined_into and inlined_at. */
void keys_add_remarks(struct key_list *keys, bool inlines);
bool key_is_remark(const struct key *key);
/* Whether rows that differ only in this key are one row, which has the value of any of them. */
bool key_only_informs(const struct key *key);
unsigned keys_mask(const struct key_list *keys);
/* The position of a key, or -1. */
int keys_find(const struct key_list *keys, const char *name);

#define KEY_NAMES \
	"event, image, image_id, build_id, app, comm, symbol, file, line, address, cgroup, unit, pid, tid, cpu, time and host"
