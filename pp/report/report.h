/* `everprof report`: rows grouped by keys. */
#pragma once

#include "pp/calls/tree.h"
#include "pp/format/style.h"
#include "pp/group/side_by_side.h"

struct report_settings {
	struct key_list keys; /* with their remarks */
	enum format format;
	double threshold;
	uint64_t limit;
	bool details; /* under each row, its addresses with their lines */
	bool inlines; /* samples count for the innermost inlined function */
	bool full_paths;
	bool lists_events; /* one below the other, not side by side */
	enum call_view view;
	struct stack_choice stacks;
	uint64_t depth;
	struct texts *notes; /* if given, gets advice on the names that the rows lack */
};

/* Whether the report's rows are made from stacks. */
bool report_has_stacks(const struct report_settings *settings);
struct needs report_needs(const struct report_settings *settings);
/* The profile must come from a query with report_needs(). */
MUST_USE struct error *report_write(const struct profile *profile,
				    const struct report_settings *settings, struct page *page);

/* What the formats share. */
struct report {
	const struct profile *profile;
	const struct report_settings *settings;
	struct groups rows;
	size_t hidden_rows;
	struct key_list detail_keys; /* the rows' keys, then address, file and line */
	struct groups details;	     /* by row, then by address */
	/* NULL unless there are several events and the rows are not made from stacks. */
	struct side_by_side *side_by_side, *details_side_by_side;
	bool is_folded; /* each row stands for all events */
};

/* Returns the first of a row's details, which are adjacent, or NULL. Stores their number in
 * `count`. */
const struct group *report_details(const struct report *report, const struct group *row,
				   size_t *count);
void report_text(const struct report *report, struct page *page);
void report_csv(const struct report *report, struct buf *out);
void report_json(const struct report *report, struct buf *out);
