/* The selected samples of some sessions, arranged as OProfile's listings need them: symbols by
 * program and image, with a count for each class. Members that hold text are numbers in `strings`.
 */
#pragma once

#include "pp/oprofile/session.h"

enum op_merge {
	MERGE_CPU = 1 << 0,
	MERGE_TID = 1 << 1,
	MERGE_TGID = 1 << 2,
	MERGE_LIB = 1 << 3,
	MERGE_MASK = 1 << 4,
};

enum op_demangling {
	DEMANGLE_NORMAL,
	DEMANGLE_NONE,
	DEMANGLE_SMART
};

enum op_axis {
	AXIS_EVENT,
	AXIS_MASK,
	AXIS_TGID,
	AXIS_TID,
	AXIS_CPU
};

struct op_choice {
	unsigned merge;
	enum op_demangling demangling;
	struct texts included, excluded; /* names of symbols */
	bool by_symbol, with_lines, with_arcs;
	bool allows_axes; /* classes may differ along more than one axis */
	bool is_diff;
};

/* A class of samples, which is one column of a listing. */
struct op_class {
	int64_t side, cpu, tgid, tid, mask, count;
	uint32_t event, zero;
};

struct op_line {
	uint32_t file, number;
	uint32_t origin; /* an index into the lines of its symbol's session, plus one */
};

/* A symbol in one program and image. Without `by_symbol`, it stands for a whole image. */
struct op_symbol {
	uint32_t program, image, content, raw_name; /* `raw_name` is 0 for code without a name */
	uint64_t start;

	uint32_t name, size;
	struct op_session *session; /* a session that has this symbol */
	uint32_t image_number;	    /* the image's index in that session */
	uint64_t base;		    /* added to addresses before they are shown */
	int64_t built;
	struct op_line line;
	bool is_selected; /* false if only an arc refers to it */
	uint64_t *counts;
	struct op_hit *hits; /* its part of the arrangement's hits, by address */
	size_t hit_count;
};

struct op_hit {
	uint32_t symbol, class;
	uint64_t address;
	uint64_t samples;
	struct op_line line;
};

struct op_arc {
	uint32_t caller, callee, class, zero;
	uint64_t from, to; /* `from` is a return address */
	uint64_t samples;
};

/* Set `choice` and add the sessions. The arrangement then owns the sessions. */
struct op_arrangement {
	const struct op_choice *choice;
	VEC(struct op_session *) sessions;

	struct strpool strings;
	SET(struct op_class) classes;
	size_t columns; /* a differential profile has as many classes again, for the old side */
	enum op_axis axis;
	SET(struct op_symbol) symbols;
	SET(struct op_hit) hits; /* by symbol and address */
	SET(struct op_arc) arcs;
	uint64_t *totals;
	struct texts notes;
};

static inline const char *op_text(const struct op_arrangement *arrangement, uint32_t number)
{
	return strpool_get(&arrangement->strings, number);
}

static inline double op_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline void op_counts_add(const struct op_arrangement *arrangement, uint64_t *sum,
				 const uint64_t *more)
{
	for (size_t i = 0; i < arrangement->classes.len; i++)
		sum[i] += more[i];
}

/* Returns a zeroed count for each class. The caller frees the array. */
static inline uint64_t *op_counts_new(const struct op_arrangement *arrangement)
{
	return ecalloc(arrangement->classes.len, sizeof(uint64_t));
}
