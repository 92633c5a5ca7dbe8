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
	struct texts included, excluded; /* symbols */
	bool by_symbol, with_lines, with_arcs;
	bool allows_axes; /* more than one */
	bool is_diff;
};

/* A column. */
struct op_class {
	int64_t side, cpu, tgid, tid, mask, count;
	uint32_t event, zero;
};

struct op_line {
	uint32_t file, number;
	uint32_t origin; /* a position in the lines of its symbol's session, plus one */
};

/* Without `by_symbol`, a whole image. */
struct op_symbol {
	uint32_t program, image, content, raw_name; /* the last is 0 for all that has no name */
	uint64_t start;

	uint32_t name, size;
	struct op_session *session; /* one that has it */
	uint32_t image_number;	    /* there */
	uint64_t base;		    /* to be added to addresses that are shown */
	int64_t built;
	struct op_line line;
	bool is_selected; /* else only an arc leads to it */
	uint64_t *counts;
};

struct op_hit {
	uint32_t symbol, class;
	uint64_t address;
	uint64_t samples;
	struct op_line line;
};

struct op_arc {
	uint32_t caller, callee, class, zero;
	uint64_t from, to; /* the first is a return address */
	uint64_t samples;
};

/* Set `choice` and add the sessions, which it then owns. */
struct op_arrangement {
	const struct op_choice *choice;
	VEC(struct op_session *) sessions;

	struct strpool strings;
	SET(struct op_class) classes;
	size_t columns; /* in a differential profile, as many classes of the old side follow */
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

/* Zeroes, one for each class; to be freed. */
static inline uint64_t *op_counts_new(const struct op_arrangement *arrangement)
{
	return ecalloc(arrangement->classes.len, sizeof(uint64_t));
}
