/* What a binary says about the interpreter in it. */
#pragma once

#include "libbase/language.h"
#include "libimage/worker.h"

#define MAX_LOOPS 32
#define PUBLISHED_WORDS 128

enum interpreter_flag {
	INTERPRETER_FOUND = 1 << 0,
	INTERPRETER_THREADED =
		1 << 1, /* free-threaded Python, thread-safe PHP, Perl with ithreads */
	/* Its loop has no symbol, so `loops` are its large functions, of which it is one. */
	INTERPRETER_LOOP_UNKNOWN = 1 << 2,
};

/* It is sent as it is. Addresses are those at link time. */
struct interpreter {
	uint32_t flags;
	uint32_t language;
	uint32_t major, minor, patch; /* `patch` is UINT32_MAX if the binary does not say */
	uint32_t machine;
	uint64_t text_address, text_offset;
	uint64_t roots[2], indirect_roots; /* as in struct runtime_table; 0 if not found */
	struct loop_range {
		uint64_t start, size;
	} loops[MAX_LOOPS];
	uint64_t published[PUBLISHED_WORDS]; /* the start of _PyRuntime, from Python 3.13 */
};

/* Examines the image that the worker holds. Without an interpreter, `flags` is 0. */
MUST_USE struct error *image_interpreter(struct worker *worker, struct interpreter *out);
