/* Instructions as objdump lays them out, with counts in the margin. */
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/oprofile/listing/annotation.h"
#include "pp/oprofile/listing/layouts.h"
#include "pp/symbolize/names.h"
#include "pp/symbolize/open_image.h"

/* If there are more symbols than this, they are listed in order of address. */
#define FEW 50
#define MAX_CONTEXT 5 /* source lines shown before a line that has code */

struct lister {
	struct op_annotation *annotation;
	struct buf *out;
	const struct op_symbol *opened; /* a symbol of the image that the worker has open */
	struct opened_binary binary;
	struct excerpt excerpt;
	struct op_line shown; /* the last source line that was shown */
};

PRINTF(2) static void put_aside(struct lister *l, const char *format, ...)
{
	scoped(free_pointer) char *text = FORMATTED(format);

	annotation_put_margin(l->annotation->arrangement, NULL, l->out);
	annotation_put_text(text, strlen(text), l->out);
	buf_byte(l->out, '\n');
}

static void put_heading(struct lister *l, const struct op_symbol *symbol, bool names_file)
{
	const struct op_arrangement *arrangement = l->annotation->arrangement;
	const struct op_file *file =
		op_session_file(symbol->session, op_text(arrangement, symbol->image));

	put_aside(l, "%s", "");
	if (names_file) {
		put_aside(l, "%s:     file format %s",
			  file && file->found ? file->found : op_text(arrangement, symbol->image),
			  l->excerpt.format);
		put_aside(l, "%s", "");
		put_aside(l, "%s", "");
		put_aside(l, "Disassembly of section %s:", l->excerpt.section);
		put_aside(l, "%s", "");
	}
	buf_printf(l->out, "%0*" PRIx64 " <", (int)l->excerpt.word * 2,
		   symbol->start + symbol->base);
	escape_terminal(l->out, op_text(arrangement, symbol->raw_name));
	buf_puts(l->out, ">:");
	annotation_put_total(arrangement, symbol, l->out);
	buf_byte(l->out, '\n');
}

static void put_source(struct lister *l, const struct op_symbol *symbol, uint32_t origin)
{
	struct op_arrangement *arrangement = l->annotation->arrangement;
	const struct profile *profile = &symbol->session->profile;
	const struct line *own = &profile->lines.at[origin - 1];
	struct op_line line = { strpool_add(&arrangement->strings,
					    profile_text(profile, own->file)),
				own->number, origin };
	bool goes_on = line.file == l->shown.file && line.number > l->shown.number &&
		       line.number - l->shown.number <= MAX_CONTEXT;

	if (!line.number || (line.file == l->shown.file && line.number == l->shown.number))
		return;
	const struct source *source = annotation_source(l->annotation, symbol, line);

	for (uint32_t number = goes_on ? l->shown.number + 1 : line.number;
	     number <= MIN(line.number, source_line_count(source)); number++) {
		annotation_put_margin(arrangement, NULL, l->out);
		annotation_put_line(source, number, l->out);
		buf_byte(l->out, '\n');
	}
	l->shown = line;
}

/* objdump drops leading zeroes in groups of four, and leaves at least one blank. */
static int address_width(const struct excerpt *excerpt, uint64_t base)
{
	int digits = (64 - __builtin_clzll((excerpt->section_end + base) | 1) + 3) / 4;

	return MIN(digits / 4 * 4 + 4, (int)excerpt->word * 2);
}

static void put_code(struct lister *l, const struct op_symbol *symbol,
		     const struct instructions *code)
{
	const struct op_arrangement *arrangement = l->annotation->arrangement;
	scoped(free_pointer) uint64_t *counts = op_counts_new(arrangement);
	scoped(free_pointer) uint64_t *addresses = ecalloc(code->len, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(code->len, sizeof(*lines));
	const struct op_hit *hits = symbol->hits;

	for (size_t i = 0; i < code->len; i++)
		addresses[i] = code->at[i].address;
	if (l->annotation->with_source && (l->binary.flags & IMAGE_HAS_LINES))
		names_find_lines(symbol->session->symbolizer, &symbol->session->profile,
				 symbol->image_number, addresses, code->len, lines);
	l->shown = (struct op_line){ 0 };
	for (size_t i = 0, next = 0; i < code->len; i++) {
		size_t first = next;

		memset(counts, 0, arrangement->classes.len * sizeof(*counts));
		for (; next < symbol->hit_count &&
		       hits[next].address < addresses[i] + code->at[i].size;
		     next++)
			counts[hits[next].class] += hits[next].samples;
		if (lines[i])
			put_source(l, symbol, lines[i]);
		annotation_put_margin(arrangement, next > first ? counts : NULL, l->out);
		buf_printf(l->out, "%*" PRIx64 ":\t", address_width(&l->excerpt, symbol->base),
			   addresses[i] + symbol->base);
		annotation_put_text(code->at[i].text, strlen(code->at[i].text), l->out);
		buf_byte(l->out, '\n');
	}
}

static struct error *put_symbol(struct lister *l, const struct op_symbol *symbol, bool is_alone)
{
	struct profile *profile = &symbol->session->profile;
	scoped(instructions_release) struct instructions code = { 0 };
	bool is_new = !l->opened || l->opened->session != symbol->session ||
		      l->opened->image_number != symbol->image_number;

	if (!symbol->raw_name)
		return error_failed("it has no symbols there");
	if (is_new)
		l->binary = binary_open(symbol->session->symbolizer, profile, symbol->image_number,
					true);
	l->opened = symbol;
	if (!l->binary.has_code)
		return error_failed("%s", l->binary.no_code);
	TRY(image_excerpt(&symbol->session->symbolizer->worker, symbol->start, 0, &l->excerpt));
	TRY(image_disassemble(&symbol->session->symbolizer->worker, symbol->start, symbol->size,
			      l->annotation->syntax, &code));
	put_heading(l, symbol, is_new || is_alone);
	put_code(l, symbol, &code);
	return NULL;
}

struct error *annotation_of_code(struct op_annotation *annotation, struct buf *out)
{
	struct op_arrangement *arrangement = annotation->arrangement;
	struct lister l = { .annotation = annotation, .out = out };
	struct op_layout layout = { .threshold = annotation->threshold,
				    .long_names = true,
				    .order = { SORT_IMAGE, SORT_VMA } };
	scoped(vec_free) struct op_rows rows = { 0 };
	size_t listed = 0;

	rows_choose(arrangement, &layout, &rows);
	if (rows.len > FEW) {
		rows.len = 0;
		layout.order_len = 2;
		rows_choose(arrangement, &layout, &rows);
	}
	annotation_put_banner(annotation, " * Instructions, with their samples\n", out);
	vec_each(row, &rows) {
		struct error *err = put_symbol(&l, *row, rows.len <= FEW);

		if (err)
			texts_add_once(&arrangement->notes, "no instructions for %s: %s",
				       op_text(arrangement, (*row)->image), err->text);
		listed += !failed(err);
	}
	excerpt_release(&l.excerpt);
	return listed ? NULL
		      : error_remedy(
				error_failed("no selected symbol can be disassembled"),
				"lower --threshold, or say with --image-path where the binaries are");
}
