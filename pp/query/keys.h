/* What rows can be grouped by. --by, its help and every format read this one table. */
#pragma once

#include "pp/query/profile.h"

enum key_type {
	KEY_TEXT,    /* a number in the profile's strings */
	KEY_PATH,    /* the same, but people see its base name where that is enough */
	KEY_NUMBER,  /* plus one */
	KEY_ADDRESS, /* plus one */
	KEY_TIME,    /* nanoseconds, plus one */
};

struct key {
	const char *name;
	enum key_type type;
	unsigned needs;
	/* 0 stands for unknown. */
	uint64_t (*get)(struct profile *profile, const struct cell *cell);
	const char *unknown; /* what text shows for that */
};

#define MOST_KEYS 20

/* The event always comes first. */
struct key_list {
	const struct key *at[MOST_KEYS];
	size_t len;
};

/* Appends the keys of a comma-separated list that are not there yet. */
MUST_USE struct error *keys_parse(const char *list, struct key_list *keys);
unsigned keys_needs(const struct key_list *keys);
/* The position of a key, or -1. */
int keys_find(const struct key_list *keys, const char *name);

#define KEY_NAMES \
	"event, image, image_id, build_id, app, comm, symbol, file, line, address, cgroup, unit, pid, tid, cpu, time and host"
