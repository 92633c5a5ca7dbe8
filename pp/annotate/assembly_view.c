/* Instructions with counts in the margin. */
#include "libbase/text/text.h"
#include "pp/annotate/views.h"
#include "pp/profile/inlining.h"

static void add_aside(struct table *table, const char *address, const char *text)
{
	for (size_t margin = table->columns.len - 2; margin; margin--)
		table_cell(table, STYLE_PLAIN, "");
	table_cell(table, STYLE_ASIDE, address);
	table_cell(table, STYLE_ASIDE, text);
}

static void add_source_line(struct sources *sources, const struct function *function,
			    const struct line *line, struct table *table)
{
	const struct profile *profile = sources->listing->profile;
	scoped(buf_release) struct buf text = { 0 };
	scoped(buf_release) struct buf code = { 0 };

	source_put_line(sources_get(sources, line, function), line->number, &code);
	buf_printf(&text, "%s:%u", path_base(profile_text(profile, line->file)), line->number);
	if (code.len)
		buf_printf(&text, "  %s", buf_text(&code) + strspn(buf_text(&code), " "));
	if (line->call_site) {
		const struct line *site = outermost_line(profile, line->call_site);

		buf_printf(&text, "  (inlined at %s:%u)",
			   path_base(profile_text(profile, site->file)), site->number);
	}
	add_aside(table, "", buf_text(&text));
}

/* Marks the instructions that are near a sampled one. */
static bool *choose_shown(const struct function *function, const struct annotate_settings *settings)
{
	size_t count = function->spots.len;
	bool *shown = ecalloc(count, sizeof(bool));
	size_t context = settings->whole ? count : settings->context;
	size_t end = 0; /* the end of the instructions marked so far */

	for (size_t i = 0; i < count; i++) {
		size_t from = i - MIN(i, context);

		if (!spread_samples(&function->spots.at[i].count) &&
		    !function->spots.at[i].calls.samples)
			continue;
		/* Show a single skipped instruction, since "..." would take as much room. */
		for (end = from <= end + 1 ? end : from; end < MIN(count, i + context + 1); end++)
			shown[end] = true;
	}
	return shown;
}

void view_function_assembly(struct sources *sources, const struct function *function,
			    struct page *page)
{
	const struct listing *listing = sources->listing;
	scoped(free_pointer) bool *shown = choose_shown(function, listing->settings);
	scoped(table_release) struct table table = { 0 };
	uint32_t line = 0;

	add_margin_columns(&table, listing, false);
	if (function->calls.len)
		add_calls_columns(&table);
	table_column(&table, "address", ALIGN_RIGHT);
	table_column(&table, "instruction", ALIGN_LEFT);
	for (size_t i = 0; i < function->spots.len; i++) {
		const struct spot *spot = &function->spots.at[i];

		if (shown[i] ? spot->after_gap && shown[i - 1] : !i || shown[i - 1]) {
			add_aside(&table, "...", "");
			line = 0;
		}
		if (!shown[i])
			continue;
		if (spot->line && spot->line != line)
			add_source_line(sources, function,
					profile_line(listing->profile, spot->line), &table);
		else if (!spot->line && line)
			add_aside(&table, "", "(no line information)");
		line = spot->line;

		put_margin(&table, listing, function->event, &spot->count);
		if (function->calls.len)
			put_calls(&table, listing, function->event, spot->calls);
		table_cell(&table, STYLE_PLAIN,
			   spot->address == DB_NO_ADDRESS ? "-" : show_hex(spot->address).text);
		table_cell(&table, STYLE_PLAIN, spot->text);
	}
	table_render(&table, page);
}
