/* What rows can be grouped by. --by and every format read this one table. */
#pragma once

#include "pp/profile/profile.h"

enum key_type {
	KEY_TEXT,    /* a number in the profile's strings */
	KEY_PATH,    /* like KEY_TEXT, but shown as a base name where that is unambiguous */
	KEY_LIST,    /* like KEY_TEXT, with items separated by LIST_MARK */
	KEY_NUMBER,  /* plus one */
	KEY_ADDRESS, /* plus one */
	KEY_TIME,    /* nanoseconds, plus one */
};

struct key {
	const char *name;
	enum key_type type;
	unsigned mask; /* of enum query_key */
	/* Returns 0 if the value is unknown. */
	uint64_t (*get)(const struct profile *profile, const struct bucket *bucket);
	const char *unknown; /* what a text report shows for an unknown value */
};

#define MAX_KEYS 32

/* The event always comes first. */
struct key_list {
	const struct key *at[MAX_KEYS];
	size_t len;
};

/* Appends the keys of a comma-separated list that are not there yet. */
MUST_USE struct error *keys_parse(const char *list, struct key_list *keys);
/* Appends the keys that qualify `symbol` and `line`, if the list has those. They are defined_in and
 * aliases, and with `inlines` also inlined_into and inlined_at. */
void keys_add_remarks(struct key_list *keys, bool inlines);
/* Appends a key for the file of a language's function, to a list without remarks. Unlike
 * defined_in, it never depends on a build. */
void keys_add_script(struct key_list *keys);
bool key_is_remark(const struct key *key);
/* Whether rows that differ only in this key are merged. The merged row has any one of their
 * values. */
bool key_only_informs(const struct key *key);
unsigned keys_mask(const struct key_list *keys);
/* Returns the position of a key, or -1. */
int keys_find(const struct key_list *keys, const char *name);

#define KEY_NAMES \
	"event, image, image_id, build_id, app, comm, symbol, file, line, address, cgroup, unit, container, pod, namespace, title, wait, pid, tid, cpu, time and host"
