/* Source with counts in the margin: by function, or by file. */
#include "libbase/text/text.h"
#include "pp/annotate/line_costs.h"
#include "pp/annotate/views.h"
#include "pp/profile/inlining.h"

/* The costs of one file's lines, ascending. */
struct stretch {
	const struct line_cost *costs;
	size_t len;
	struct spread own;
	bool is_home; /* this file holds the function itself */
};

struct sheet {
	struct sources *sources;
	const struct function *function; /* supplies the event, the image and its age */
	bool shows_inlined, shows_calls;
	bool whole;
	struct table table;
	struct buf text;
};

static void sheet_release(struct sheet *sheet)
{
	table_release(&sheet->table);
	buf_release(&sheet->text);
}

static void add_columns(struct sheet *sheet, const struct line_cost *costs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		sheet->shows_inlined |= spread_samples(&costs[i].inlined) > 0;
		sheet->shows_calls |= costs[i].calls.samples > 0;
	}
	add_margin_columns(&sheet->table, sheet->sources->listing, false);
	if (sheet->shows_inlined)
		add_margin_columns(&sheet->table, sheet->sources->listing, true);
	if (sheet->shows_calls)
		add_calls_columns(&sheet->table);
	table_column(&sheet->table, "line", ALIGN_RIGHT);
	table_column(&sheet->table, "source", ALIGN_LEFT);
}

static void add_row(struct sheet *sheet, const struct line_cost *cost, const char *number,
		    enum style style, const char *text)
{
	static const struct line_cost none;
	const struct listing *listing = sheet->sources->listing;

	cost = cost ?: &none;
	put_margin(&sheet->table, listing, sheet->function->event, &cost->own);
	if (sheet->shows_inlined)
		put_margin(&sheet->table, listing, sheet->function->event, &cost->inlined);
	if (sheet->shows_calls)
		put_calls(&sheet->table, listing, sheet->function->event, cost->calls);
	table_cell(&sheet->table, STYLE_ASIDE, number);
	table_cell(&sheet->table, style, text);
}

/* In a whole file, each function's total stands at the end of its first line. */
static void put_function_totals(struct sheet *sheet, uint32_t file, uint32_t number)
{
	const struct listing *listing = sheet->sources->listing;

	vec_each(function, &listing->functions) {
		if (function->image != sheet->function->image ||
		    function->event != sheet->function->event)
			continue;
		const struct line *first = outermost_line(listing->profile, function->first_line);

		if (!first || first->file != file || first->number != number)
			continue;
		buf_printf(&sheet->text,
			   "  /* %s total: ", function_name(listing->profile, function));
		put_total(&sheet->text, listing, function->event, &function->count);
		buf_puts(&sheet->text, " */");
	}
}

static void add_line(struct sheet *sheet, const struct source *source, uint32_t number,
		     const struct line_cost *cost)
{
	sheet->text.len = 0;
	source_put_line(source, number, &sheet->text);
	if (source->path && number > source_line_count(source))
		buf_puts(&sheet->text, "(past the end of the file)");
	if (sheet->whole && cost)
		put_function_totals(sheet, cost->file, number);
	add_row(sheet, cost, show_format("%u", number).text, STYLE_PLAIN, buf_text(&sheet->text));
}

static const struct source *source_of(struct sheet *sheet, const struct stretch *stretch)
{
	const struct profile *profile = sheet->sources->listing->profile;

	return sources_get(sheet->sources, &profile->lines.at[stretch->costs->line - 1],
			   sheet->function);
}

static void add_lines(struct sheet *sheet, const struct stretch *stretch)
{
	const struct source *source = source_of(sheet, stretch);
	uint64_t context = sheet->whole ? UINT32_MAX : sheet->sources->listing->settings->context;
	uint64_t lines = source_line_count(source);
	uint64_t shown = 0; /* the last line so far */

	for (const struct line_cost *cost = stretch->costs; cost < stretch->costs + stretch->len;
	     cost++) {
		uint64_t next =
			cost + 1 < stretch->costs + stretch->len ? cost[1].number : UINT64_MAX;
		/* The first line of a function gets one line above it, where its name may stand. */
		uint64_t reach = line_cost_is_hot(cost) || sheet->whole ? context : MIN(context, 1);
		uint64_t from = MAX(shown + 1, cost->number - MIN(cost->number, reach));

		if (!cost->number) {
			if (line_cost_is_hot(cost))
				add_row(sheet, cost, "", STYLE_PLAIN,
					"(code that belongs to no one line)");
			continue;
		}
		if (shown && from == shown + 2)
			/* Show a single skipped line, since "..." would take as much room. */
			from--;
		if (shown && lines && from > shown + 1)
			add_row(sheet, NULL, "...", STYLE_PLAIN, "");
		for (; from < cost->number && from <= lines; from++)
			add_line(sheet, source, (uint32_t)from, NULL);
		add_line(sheet, source, cost->number, cost);
		for (shown = cost->number; shown < MIN(cost->number + reach, MIN(next - 1, lines));)
			add_line(sheet, source, (uint32_t)++shown, NULL);
	}
}

static void put_file_name(const struct profile *profile, const struct source *source,
			  struct buf *out)
{
	const char *name = profile_text(profile, source->file);

	buf_puts(out, name);
	if (source->path && !streq(source->path, name))
		buf_printf(out, " (read from %s)", source->path);
	if (source->caveat)
		buf_printf(out, " (%s)", source->caveat);
}

static struct stretch next_stretch(const struct line_costs *costs, size_t *at)
{
	struct stretch stretch = { .costs = &costs->at[*at] };

	for (; *at < costs->len && costs->at[*at].file == stretch.costs->file; ++*at, stretch.len++)
		spread_add(&stretch.own, &costs->at[*at].own);
	return stretch;
}

static int home_then_hottest(const void *left, const void *right)
{
	const struct stretch *a = left;
	const struct stretch *b = right;
	int order = COMPARE(b->is_home, a->is_home)
			    ?: COMPARE(a->costs->file == 0, b->costs->file == 0);

	return order ?: spread_compare(&a->own, &b->own) ?: COMPARE(a->costs, b->costs);
}

void view_function_source(struct sources *sources, const struct function *function,
			  struct page *page)
{
	const struct profile *profile = sources->listing->profile;
	scoped(sheet_release) struct sheet sheet = { .sources = sources, .function = function };
	scoped(line_costs_release) struct line_costs costs = { 0 };
	const struct line *home = outermost_line(profile, function->first_line);
	scoped(vec_free) VEC(struct stretch) stretches = { 0 };

	line_costs_add(&costs, profile, function);
	line_costs_sort(&costs);
	add_columns(&sheet, costs.at, costs.len);
	for (size_t at = 0; at < costs.len;) {
		struct stretch *stretch = vec_add(&stretches, next_stretch(&costs, &at));

		stretch->is_home = home && home->file == stretch->costs->file;
	}
	vec_sort(&stretches, home_then_hottest);
	vec_each(stretch, &stretches) {
		if (!stretch->costs->file) {
			add_row(&sheet, stretch->costs, "", STYLE_PLAIN, "(no line information)");
			continue;
		}
		sheet.text.len = 0;
		put_file_name(profile, source_of(&sheet, stretch), &sheet.text);
		add_row(&sheet, NULL, "", STYLE_ASIDE, buf_text(&sheet.text));
		add_lines(&sheet, stretch);
	}
	table_render(&sheet.table, page);
}

static void view_file(struct sources *sources, const struct stretch *stretch,
		      struct annotated_file *file)
{
	const struct listing *listing = sources->listing;
	scoped(sheet_release) struct sheet sheet = { .sources = sources,
						     .function = file->function,
						     .whole = true };

	file->count = stretch->own;
	if (stretch->costs->file) {
		file->source = source_of(&sheet, stretch);
		put_file_name(listing->profile, file->source, &sheet.text);
	} else {
		buf_puts(&sheet.text, "(no line information)");
	}
	buf_puts(&sheet.text, " in ");
	put_image(&sheet.text, listing, file->function->image);
	buf_puts(&sheet.text, ": ");
	put_total(&sheet.text, listing, file->function->event, &stretch->own);
	page_line(&file->page, STYLE_HEADING, "%s", buf_text(&sheet.text));
	if (!file->source)
		return;
	add_columns(&sheet, stretch->costs, stretch->len);
	add_lines(&sheet, stretch);
	table_render(&sheet.table, &file->page);
}

static int hottest_file_first(const void *left, const void *right)
{
	const struct annotated_file *a = left;
	const struct annotated_file *b = right;
	int order = COMPARE(a->function->event, b->function->event);

	return order ?: spread_compare(&a->count, &b->count) ?: COMPARE(a->function, b->function);
}

void view_files(struct sources *sources, bool colour, struct annotated_files *out)
{
	const struct listing *listing = sources->listing;
	scoped(free_pointer) bool *done = ecalloc(listing->functions.len, sizeof(bool));

	for (size_t first = 0; first < listing->functions.len; first++) {
		const struct function *function = &listing->functions.at[first];
		scoped(line_costs_release) struct line_costs costs = { 0 };

		if (done[first])
			continue;
		for (size_t i = first; i < listing->functions.len; i++) {
			const struct function *other = &listing->functions.at[i];

			if (other->image == function->image && other->event == function->event) {
				line_costs_add(&costs, listing->profile, other);
				done[i] = true;
			}
		}
		line_costs_sort(&costs);
		for (size_t at = 0; at < costs.len;) {
			struct stretch stretch = next_stretch(&costs, &at);

			view_file(sources, &stretch,
				  vec_add(out, { .function = function, .page.colour = colour }));
		}
	}
	vec_sort(out, hottest_file_first);
}

void annotated_files_release(struct annotated_files *files)
{
	vec_each(file, files)
		page_release(&file->page);
	vec_release(files);
}
