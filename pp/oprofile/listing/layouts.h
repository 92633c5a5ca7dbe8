/* opreport's listings. */
#pragma once

#include "pp/oprofile/arrangement.h"

enum op_sort_key {
	SORT_SAMPLE,
	SORT_IMAGE,
	SORT_PROGRAM,
	SORT_SYMBOL,
	SORT_DEBUG,
	SORT_VMA,
	SORT_KEYS
};

struct op_layout {
	bool details, addresses, accumulated, long_names, no_header, global_percent, reversed;
	double threshold;
	enum op_sort_key order[SORT_KEYS];
	size_t order_len;
	const char *title, *specification; /* for XML */
};

void layout_summary(const struct op_arrangement *arrangement, const struct op_layout *layout,
		    struct buf *out);
/* Lists symbols, with details, callers or differences as the arrangement and layout require. */
void layout_symbols(const struct op_arrangement *arrangement, const struct op_layout *layout,
		    struct buf *out);
void layout_xml(struct op_arrangement *arrangement, const struct op_layout *layout,
		struct buf *out);

/* Shared by the listings. */

struct op_rows {
	const struct op_symbol **at;
	size_t len, cap;
};

/* Lists the symbols that reach the threshold, in the layout's order. */
void rows_choose(const struct op_arrangement *arrangement, const struct op_layout *layout,
		 struct op_rows *out);
/* Compares two symbols by `key`, and breaks ties with each later op_sort_key. */
int rows_compare(const struct op_arrangement *arrangement, const struct op_layout *layout,
		 enum op_sort_key key, const struct op_symbol *a, const struct op_symbol *b);
/* Returns the change of a symbol's share, in percent of its old share. */
double rows_change(const struct op_arrangement *arrangement, const struct op_symbol *symbol,
		   size_t column);
/* Returns a path as it is shown: whole with `long_names`, and otherwise its base name. */
const char *rows_path(const struct op_arrangement *arrangement, const struct op_layout *layout,
		      uint32_t path);

/* Appends a percentage as OProfile does: in seven characters, unless it has a sign. */
void put_percent(struct buf *out, double percent, bool has_sign);
