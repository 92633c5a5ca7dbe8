/* A row for each program, and under it one for each of its images. */
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/listing/layouts.h"

#define LABEL_WIDTH 17

struct entry {
	uint32_t path;
	uint64_t *counts;
};

struct entries {
	struct entry *at;
	size_t len, cap;
	struct hash_index index;
};

struct summary {
	const struct op_arrangement *arrangement;
	const struct op_layout *layout;
	struct buf *out;
};

static void entries_release(struct entries *entries)
{
	vec_each(entry, entries)
		free(entry->counts);
	set_release(entries);
}

static int hottest_first(const void *left, const void *right, void *context)
{
	const struct summary *s = context;
	const struct entry *a = left;
	const struct entry *b = right;
	int order = COMPARE(*b->counts, *a->counts);

	order = order ? order
		      : strcmp(op_text(s->arrangement, a->path), op_text(s->arrangement, b->path));
	return s->layout->reversed ? -order : order;
}

/* Sums the samples for each image of `program`, or for each program if `program` is 0. */
static void sum_up(struct summary *s, uint32_t program, struct entries *out)
{
	vec_each(symbol, &s->arrangement->symbols) {
		if (program && symbol->program != program)
			continue;
		uint32_t at = set_find_or_add(
			out, &((struct entry){ .path = program ? symbol->image : symbol->program }),
			sizeof(uint32_t));

		if (!out->at[at].counts)
			out->at[at].counts = op_counts_new(s->arrangement);
		op_counts_add(s->arrangement, out->at[at].counts, symbol->counts);
	}
	if (out->len)
		qsort_r(out->at, out->len, sizeof(*out->at), hottest_first, s);
}

static void put_titles(struct summary *s, const char *lead)
{
	scoped(buf_release) struct buf label = { 0 };

	for (int line = 0; line < 3 && !s->layout->no_header; line++) {
		buf_puts(s->out, lead);
		for (size_t i = 0; i < s->arrangement->columns; i++) {
			label.len = 0;
			classes_put_label(s->arrangement, i, &label);
			if (line)
				buf_puts(s->out,
					 line == 1 ? "  samples|      %|" : "------------------");
			else if (label.len > LABEL_WIDTH)
				buf_printf(s->out, "%.*s...|", LABEL_WIDTH - 3, buf_text(&label));
			else
				buf_printf(s->out, "%*s|", LABEL_WIDTH, buf_text(&label));
		}
		buf_byte(s->out, '\n');
	}
}

/* Prints nothing and returns false if the entry is below the threshold. */
static bool put_row(struct summary *s, const char *lead, const struct entry *entry,
		    const uint64_t *totals)
{
	if (!op_arrangement_reaches(s->arrangement, entry->counts, totals, s->layout->threshold))
		return false;
	buf_puts(s->out, lead);
	for (size_t i = 0; i < s->arrangement->columns; i++) {
		buf_printf(s->out, "%9" PRIu64 " ", entry->counts[i]);
		put_percent(s->out, op_percent(entry->counts[i], totals[i]), false);
		buf_byte(s->out, ' ');
	}
	escape_terminal(s->out, rows_path(s->arrangement, s->layout, entry->path));
	buf_byte(s->out, '\n');
	return true;
}

void layout_summary(const struct op_arrangement *arrangement, const struct op_layout *layout,
		    struct buf *out)
{
	struct summary s = { arrangement, layout, out };
	scoped(entries_release) struct entries programs = { 0 };

	if (!layout->no_header)
		classes_put_preamble(arrangement, "", out);
	put_titles(&s, "");
	sum_up(&s, 0, &programs);
	vec_each(program, &programs) {
		scoped(entries_release) struct entries images = { 0 };

		if (!put_row(&s, "", program, arrangement->totals))
			continue;
		sum_up(&s, program->path, &images);
		if (images.len == 1 && images.at->path == program->path)
			continue;
		put_titles(&s, "\t");
		vec_each(image, &images)
			put_row(&s, "\t", image,
				layout->global_percent ? arrangement->totals : program->counts);
	}
}
