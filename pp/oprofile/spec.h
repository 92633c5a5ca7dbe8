/* OProfile's profile specification: which sessions, and which of their samples. */
#pragma once

#include "libbase/error.h"

#define OP_ALL (-1) /* any process, thread or CPU: the samples were not separated */
#define OP_TIMER "TIMER"

/* The fields in the name of an OProfile sample file. */
struct op_key {
	const char *program, *image, *event;
	int64_t count, mask;
	int64_t tgid, tid, cpu;
};

enum op_tag {
	TAG_PATH, /* a word without a tag */
	TAG_IMAGE,
	TAG_LIB_IMAGE,
	TAG_IMAGE_EXCLUDE,
	TAG_EVENT,
	TAG_COUNT,
	TAG_MASK,
	TAG_TGID,
	TAG_TID,
	TAG_CPU,
	TAG_SESSION,
	TAG_SESSION_EXCLUDE,
	TAG_ARCHIVE,
	TAG_SINCE,
	TAG_UNTIL,
	OP_TAGS
};

/* A zeroed struct selects everything. */
struct op_spec {
	struct texts values[OP_TAGS];
	bool excludes_dependent;
};

enum op_side {
	SIDE_NEW,
	SIDE_OLD
};

/* Fills sides[SIDE_NEW]. For `{ old } { new }`, also fills sides[SIDE_OLD] and sets `is_diff`. */
MUST_USE struct error *op_spec_parse(const struct texts *words, struct op_spec sides[2],
				     bool *is_diff);
bool op_spec_matches(const struct op_spec *spec, const struct op_key *key);
/* Whether a word names this image itself, and not just a program that uses it. */
bool op_spec_names_image(const struct op_spec *spec, const char *image);
/* Returns the last value of a tag, or NULL. */
const char *op_spec_value(const struct op_spec *spec, enum op_tag tag);
void op_spec_release(struct op_spec *spec);

/* Appends the items of a comma-separated list, in which "\," is a literal comma. */
void op_split(const char *list, struct texts *out);
