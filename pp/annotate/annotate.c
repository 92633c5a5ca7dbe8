#include "pp/annotate/annotate.h"

#include "libbase/text/text.h"
#include "pp/annotate/views.h"
#include "pp/format/header.h"
#include "pp/format/reasons.h"
#include "pp/format/remarks.h"

static bool shows_assembly(const struct annotate_settings *settings,
			   const struct function *function)
{
	return settings->assembly && !function->no_code;
}

static bool shows_source(const struct annotate_settings *settings, const struct function *function)
{
	return settings->source && !function->no_lines;
}

static void put_function(struct sources *sources, const struct function *function,
			 struct page *page)
{
	const struct listing *listing = sources->listing;
	const struct annotate_settings *settings = listing->settings;
	scoped(buf_release) struct buf heading = { 0 };

	buf_puts(&heading, function_name(listing->profile, function));
	put_symbol_remarks(&heading, listing->profile, function->name,
			   (struct remarks){ function->defined_in, function->aliases, 0 }, false);
	buf_puts(&heading, " in ");
	put_image(&heading, listing, function->image);
	buf_puts(&heading, ": ");
	put_total(&heading, listing, function->event, &function->count);
	buf_byte(&page->text, '\n');
	page_line(page, STYLE_HEADING, "%s", buf_text(&heading));
	if (settings->assembly && function->no_code)
		page_line(page, STYLE_PLAIN, "  (%s)", function->no_code);
	else if (settings->source && function->no_lines)
		page_line(page, STYLE_PLAIN, "  (%s)", function->no_lines);
	if (shows_assembly(settings, function))
		view_function_assembly(sources, function, page);
	else if (shows_source(settings, function))
		view_function_source(sources, function, page);
}

static void put_text(struct sources *sources, struct page *page)
{
	const struct listing *listing = sources->listing;
	const struct annotate_settings *settings = listing->settings;
	scoped(annotated_files_release) struct annotated_files files = { 0 };

	header_text(listing->profile, page);
	if (settings->assembly && listing->functions.len &&
	    !profile_events_are(listing->profile, DB_EVENT_EXACT))
		page_line(
			page, STYLE_PLAIN,
			"Samples are imprecise (skid): the cost shown on an instruction may belong to the instruction before it.");
	if (settings->whole && !settings->assembly)
		view_files(sources, page->colour, &files);
	else
		vec_each(function, &listing->functions)
			put_function(sources, function, page);
	vec_each(file, &files) {
		buf_byte(&page->text, '\n');
		buf_put(&page->text, file->page.text.data, file->page.text.len);
	}
	if (listing->hidden)
		buf_printf(&page->text,
			   "\n(%s colder function%s; --threshold 0 --limit 0 shows all)\n",
			   show_count(listing->hidden).text, plural(listing->hidden));
}

static struct error *check_shown(const struct listing *listing)
{
	const struct annotate_settings *settings = listing->settings;
	const struct function *hottest = listing->functions.at;

	vec_each(function, &listing->functions) {
		if (shows_assembly(settings, function) || shows_source(settings, function))
			return NULL;
	}
	if (!listing->functions.len)
		return NULL;
	const struct db_image *image = &listing->profile->tables.images.at[hottest->image];

	if (image->kind == DB_IMAGE_LANGUAGE && settings->assembly)
		return error_remedy(
			error_failed("%s is interpreted, and has no instructions",
				     function_name(listing->profile, hottest)),
			"leave --assembly out for its source, or use --frames native for the interpreter's instructions");
	return error_remedy(
		error_failed("nothing to annotate in %s: %s",
			     image_path(listing->profile, hottest->image),
			     settings->assembly ? hottest->no_code : hottest->no_lines),
		!settings->assembly && !image_without_code(image) &&
				!(image->flags & DB_IMAGE_HAS_LINES)
			? "--assembly needs no line information"
			: "'everprof report --by symbol,address' shows where its samples fell");
}

struct error *annotate_write(const struct profile *profile, struct symbolizer *symbolizer,
			     const struct annotate_settings *settings, struct page *page)
{
	scoped(listing_release) struct listing listing = { .profile = profile,
							   .symbolizer = symbolizer,
							   .settings = settings };
	scoped(sources_release) struct sources sources = { .listing = &listing };
	scoped(annotated_files_release) struct annotated_files files = { 0 };

	listing_build(&listing);
	if (settings->json) {
		view_json(&sources, &page->text);
	} else if (settings->output_dir) {
		view_files(&sources, false, &files);
		TRY(write_source_tree(&listing, &files, page));
	} else {
		put_text(&sources, page);
	}
	return check_shown(&listing);
}
