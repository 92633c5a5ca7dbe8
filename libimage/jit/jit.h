/* Reads perf maps and jitdumps, in which runtimes describe generated code, through a worker. A
 * listing has only positions. Names, code and lines are fetched for the few entries that need
 * them. */
#pragma once

#include "libimage/unwind/table.h"
#include "libimage/worker.h"

#define JIT_MAX_LISTED 262144 /* at a time */
#define JIT_MAX_FETCHED 64
#define JIT_LARGEST_CODE (1 << 20)
#define JIT_LONGEST_NAME 2048

enum jit_format {
	JIT_MAP,
	JIT_DUMP
};

/* The first number of a REQUEST_JIT. The format follows. */
enum jit_request {
	JIT_LIST,
	JIT_FETCH,
	JIT_LIST_TO_END,
	JIT_UNWIND
};

/* How far a file was read. A zeroed bookmark is the start of the file. */
struct jit_bookmark {
	uint64_t offset;
	uint32_t check; /* CRC of the file's first bytes and of those just before `offset` */
};

struct jit_entry {
	uint64_t start;
	/* Of its line or record in the file; for moved code, the old address. */
	uint64_t position;
	uint64_t lines_position; /* 0 for none */
	int64_t time;		 /* monotonic; 0 if the file does not tell */
	uint32_t size;
	uint32_t name_check;
};

enum jit_listing_flag {
	JIT_REWRITTEN = 1 << 0,	 /* the listing starts over */
	JIT_INCOMPLETE = 1 << 1, /* there is more */
};

struct jit_listing {
	uint32_t flags;
	uint32_t machine; /* as in ELF; 0 for a map */
	VEC(struct jit_entry) entries;
};

#define JIT_MOVED (UINT64_C(1) << 63) /* in `position` */

/* Lists the entries after the bookmark, and advances it. With `to_end`, a map's last line is listed
 * even without a newline. The bookmark then stays before that line, in case it grows. */
MUST_USE struct error *jit_list(struct worker *worker, int fd, enum jit_format format, bool to_end,
				struct jit_bookmark *bookmark, struct jit_listing *out);
void jit_listing_release(struct jit_listing *listing);

struct jit_function {
	uint64_t start;
	uint32_t size;
	char *name;	 /* NULL if the file no longer has it */
	struct buf code; /* all of it, or nothing */
	/* For each source line: its code offset and line number as varints, then its file as a
	 * string, which is empty if the file has not changed. */
	struct buf lines;
};

/* Fills in one function for each entry. Without `with_code`, fetches only the names. */
MUST_USE struct error *jit_fetch(struct worker *worker, int fd, enum jit_format format,
				 const struct jit_entry *entries, size_t count, bool with_code,
				 struct jit_function *out);
void jit_function_release(struct jit_function *function);

/* Compiles the unwinding records of a jitdump. The latest function at an address counts. */
MUST_USE struct error *jit_unwind_table(struct worker *worker, int fd, struct unwind_table *out);

/* Shared by the client and the worker. */
void jit_entry_encode(const struct jit_entry *entry, struct buf *out);
struct jit_entry jit_entry_decode(struct cursor *c);
