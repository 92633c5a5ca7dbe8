/* Writes samples as OTLP profiles. The bytes are an ExportProfilesServiceRequest and equally a
 * ProfilesData, in version 1 of opentelemetry.proto.profiles.v1development. */
#pragma once

#include "pp/calls/stacks.h"
#include "pp/otlp/settings.h"

#define OTLP_KEYS                                                                                  \
	(BY_STACK | BY_LINE | BY_APP | BY_COMM | BY_TITLE | BY_CGROUP | BY_PID | BY_TID | BY_CPU | \
	 BY_HOST)

/* One bucket. Its key depends only on what was sampled, and not on names or on how the samples are
 * stored, so that it is the same in every query. The rows of a process have neighbouring keys. */
struct otlp_row {
	const struct bucket *bucket;
	uint64_t key;
};

/* A profile that is ready to be written in any number of messages. */
struct otlp_rows {
	const struct profile *profile;
	const struct texts *hidden;	     /* globs of functions that stacks leave out */
	const struct otlp_pairs *attributes; /* for every resource */
	VEC(struct otlp_row) all;	     /* in order of time step, and then of key */
};

/* Fills `all`. The profile needs OTLP_KEYS, stacks_needs() and INLINING_LISTED. */
void otlp_rows_list(struct otlp_rows *rows);
void otlp_rows_release(struct otlp_rows *rows);
/* Appends a message with the rows from `first` up to `end`. */
void otlp_message_write(const struct otlp_rows *rows, size_t first, size_t end, struct buf *out);
/* Appends one message with the whole profile. */
MUST_USE struct error *otlp_write(const struct profile *profile, const struct stack_choice *choice,
				  struct buf *out);
