/* OProfile's profile specification: which sessions, and which of their samples. */
#pragma once

#include "libbase/error.h"

#define OP_ALL (-1) /* a process, thread or CPU that was not kept apart */
#define OP_TIMER "TIMER"

/* What the name of one of OProfile's sample files says. */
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

/* All zeroes selects everything. */
struct op_spec {
	struct texts values[OP_TAGS];
	bool excludes_dependent;
};

enum op_side {
	SIDE_NEW,
	SIDE_OLD
};

/* Fills the first of two specifications; and for `{ old } { new }`, both. */
MUST_USE struct error *op_spec_parse(const struct texts *words, struct op_spec sides[2],
				     bool *is_diff);
bool op_spec_matches(const struct op_spec *spec, const struct op_key *key);
/* Whether a word names this image itself, and not just a program that uses it. */
bool op_spec_names_image(const struct op_spec *spec, const char *image);
/* The last value of a tag, or NULL. */
const char *op_spec_value(const struct op_spec *spec, enum op_tag tag);
void op_spec_release(struct op_spec *spec);

/* Appends the items of a list, in which "\," is a comma. */
void op_split(const char *list, struct texts *out);
