/* Error objects. A function that can fail returns NULL on success, or an error that the caller
 * owns. Libraries never print. */
#pragma once

#include "libbase/util.h"

enum error_kind {
	ERROR_FAILED,
	ERROR_USAGE,   /* the command line is wrong */
	ERROR_CORRUPT, /* stored or received bytes make no sense */
	ERROR_BUSY,    /* another process holds what is needed */
};

struct error {
	enum error_kind kind;
	int errnum;   /* 0 unless a system call failed */
	char *text;   /* the cause */
	char *remedy; /* what to do about it, or NULL */
};

NOT_NULL MUST_USE PRINTF(2) struct error *error_new(enum error_kind kind, const char *format, ...);
/* Appends the description of `errnum` to the text. */
NOT_NULL MUST_USE PRINTF(2) struct error *error_os(int errnum, const char *format, ...);
/* Sets or replaces the remedy. */
NOT_NULL MUST_USE PRINTF(2) struct error *error_remedy(struct error *err, const char *format, ...);
/* Puts "context: " before the text. Passes NULL through. */
#define error_wrap(err, ...)                                           \
	({                                                             \
		struct error *wrapped_ = (err);                        \
		wrapped_ ? error_prefix(wrapped_, __VA_ARGS__) : NULL; \
	})
NOT_NULL MUST_USE PRINTF(2) struct error *error_prefix(struct error *err, const char *format, ...);
void error_free(struct error *err); /* accepts NULL */
/* Frees `err`, and returns whether it was an error. For failures that need no explanation. */
bool failed(struct error *err);
/* Adds the error, if any, to `notes` and frees it. Returns whether there was an error. */
bool error_to_note(struct error *err, struct texts *notes);
/* Like error_to_note(), but first puts "context: " before the text. */
#define note_failure(notes, err, ...) error_to_note(error_wrap(err, __VA_ARGS__), notes)

#define error_failed(...) error_new(ERROR_FAILED, __VA_ARGS__)
#define error_usage(...) error_new(ERROR_USAGE, __VA_ARGS__)
#define error_corrupt(...) error_new(ERROR_CORRUPT, __VA_ARGS__)

#define TRY(call)                            \
	do {                                 \
		struct error *try_ = (call); \
		if (try_)                    \
			return try_;         \
	} while (0)
