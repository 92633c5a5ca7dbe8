/* Choosing and ordering symbols. */
#include <math.h>

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "pp/oprofile/listing/layouts.h"

struct ordering {
	const struct op_arrangement *arrangement;
	const struct op_layout *layout;
};

void put_percent(struct buf *out, double percent, bool has_sign)
{
	size_t start = out->len;

	if (fabs(percent) <= 0)
		buf_puts(out, "      0");
	else if (fabs(percent) > 0.001)
		buf_printf(out, has_sign ? "%+7.4f" : "%7.4f", percent);
	else
		buf_printf(out, has_sign ? "%+7.1e" : "%7.1e", percent);
	if (!has_sign && percent < 1000)
		out->len = start + 7;
}

const char *rows_path(const struct op_arrangement *arrangement, const struct op_layout *layout,
		      uint32_t path)
{
	const char *text = op_text(arrangement, path);

	return layout->long_names || *text != '/' ? text : path_base(text);
}

double rows_change(const struct op_arrangement *arrangement, const struct op_symbol *symbol,
		   size_t column)
{
	double now = op_percent(symbol->counts[column], arrangement->totals[column]);
	double old = op_percent(symbol->counts[arrangement->columns + column],
				arrangement->totals[arrangement->columns + column]);

	return old > 0 ? (now - old) / old * 100 : now > 0 ? INFINITY : 0;
}

/* Returns the count to sort by. A symbol that only the old profile has sorts by its old count. */
static uint64_t leading_count(const struct op_arrangement *arrangement,
			      const struct op_symbol *symbol)
{
	return arrangement->choice->is_diff && !*symbol->counts
		       ? symbol->counts[arrangement->columns]
		       : *symbol->counts;
}

static int compare_by(const struct ordering *by, enum op_sort_key key, const struct op_symbol *a,
		      const struct op_symbol *b)
{
	const struct op_arrangement *arrangement = by->arrangement;

	switch (key) {
	case SORT_SAMPLE:
		return COMPARE(leading_count(arrangement, b), leading_count(arrangement, a));
	case SORT_IMAGE:
		return strcmp(rows_path(arrangement, by->layout, a->image),
			      rows_path(arrangement, by->layout, b->image));
	case SORT_PROGRAM:
		return strcmp(rows_path(arrangement, by->layout, a->program),
			      rows_path(arrangement, by->layout, b->program));
	case SORT_SYMBOL:
		return strcmp(op_text(arrangement, a->name), op_text(arrangement, b->name));
	case SORT_DEBUG:
		return a->line.file != b->line.file ? strcmp(op_text(arrangement, a->line.file),
							     op_text(arrangement, b->line.file))
						    : COMPARE(a->line.number, b->line.number);
	default:
		return COMPARE(a->start + a->base, b->start + b->base);
	}
}

int rows_compare(const struct op_arrangement *arrangement, const struct op_layout *layout,
		 enum op_sort_key key, const struct op_symbol *a, const struct op_symbol *b)
{
	struct ordering by = { arrangement, layout };
	int order = 0;

	for (; !order && key < SORT_KEYS; key++)
		order = compare_by(&by, key, a, b);
	return order ? order : COMPARE(a, b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	const struct op_symbol *a = *(const struct op_symbol *const *)left;
	const struct op_symbol *b = *(const struct op_symbol *const *)right;
	int order = 0;

	for (size_t i = 0; !order && i < by->layout->order_len; i++)
		order = compare_by(by, by->layout->order[i], a, b);
	order = order ? order : rows_compare(by->arrangement, by->layout, SORT_SAMPLE, a, b);
	return by->layout->reversed ? -order : order;
}

static bool is_shown(const struct op_arrangement *arrangement, const struct op_layout *layout,
		     const struct op_symbol *symbol)
{
	if (!arrangement->choice->is_diff)
		return symbol->is_selected &&
		       op_arrangement_reaches(arrangement, symbol->counts, arrangement->totals,
					      layout->threshold);
	for (size_t i = 0; i < arrangement->columns; i++) {
		if (fabs(rows_change(arrangement, symbol, i)) >= layout->threshold)
			return true;
	}
	return false;
}

void rows_choose(const struct op_arrangement *arrangement, const struct op_layout *layout,
		 struct op_rows *out)
{
	struct ordering by = { arrangement, layout };

	vec_each(symbol, &arrangement->symbols) {
		if (is_shown(arrangement, layout, symbol))
			vec_add(out, symbol);
	}
	if (out->len)
		qsort_r(out->at, out->len, sizeof(*out->at), compare_rows, &by);
}
