/* The words and figures that all forms of an annotation share. */
#include "libbase/text/text.h"
#include "pp/annotate/views.h"

void add_margin_columns(struct table *table, const struct listing *listing, bool is_inlined)
{
	if (listing->is_side_by_side) {
		spread_columns(table, listing->profile, is_inlined ? "inlined " : "", false);
		return;
	}
	table_column(table, is_inlined ? "inlined" : "samples", ALIGN_RIGHT);
	table_column(table, "%", ALIGN_RIGHT);
}

static void put_cells(struct table *table, struct count count, double percent)
{
	count_cells(table, count, percent, style_of_share(percent));
}

void put_margin(struct table *table, const struct listing *listing, uint32_t event,
		const struct spread *count)
{
	if (listing->is_side_by_side)
		spread_cells(table, listing->profile, count, NULL, STYLE_PLAIN);
	else
		put_cells(table, *count->of, listing_percent(listing, event, *count->of));
}

double calls_percent(const struct listing *listing, uint32_t event, struct count count)
{
	return count_percent(count, profile_event(listing->profile, event)->all);
}

void put_calls(struct table *table, const struct listing *listing, uint32_t event,
	       struct count count)
{
	put_cells(table, count, calls_percent(listing, event, count));
}

void add_calls_columns(struct table *table)
{
	table_column(table, "callees", ALIGN_RIGHT);
	table_column(table, "% all", ALIGN_RIGHT);
}

void put_total(struct buf *out, const struct listing *listing, uint32_t event,
	       const struct spread *count)
{
	const struct profile *profile = listing->profile;

	for (size_t i = 0; i < (listing->is_side_by_side ? profile->events.len : 1); i++) {
		uint64_t samples = count->of[i].samples;

		event = listing->is_side_by_side ? profile->events.at[i].name : event;
		buf_printf(out, "%s%s sample%s, %s%%", i ? "; " : "", show_count(samples).text,
			   plural(samples),
			   show_percent(listing_percent(listing, event, count->of[i])).text);
		if (profile->events.len > 1)
			buf_printf(out, " of %s", profile_text(profile, event));
	}
}

/* Whether the listing has another version of the source file that a language's image stands for. */
static bool has_other_version(const struct listing *listing, uint32_t number)
{
	const struct db_tables *tables = &listing->profile->tables;
	const struct db_image *image = &tables->images.at[number];
	uint32_t file = 0;

	vec_each(function, &listing->functions)
		file = file || function->image != number ? file : function->defined_in;
	vec_each(function, &listing->functions) {
		if ((image->flags & DB_IMAGE_IS_SOURCE) && function->defined_in == file &&
		    !db_same_content(tables, &tables->images.at[function->image], image))
			return true;
	}
	return false;
}

void put_image(struct buf *out, const struct listing *listing, uint32_t number)
{
	const struct profile *profile = listing->profile;
	const struct db_image *image = &profile->tables.images.at[number];

	buf_puts(out, profile_text(profile, image->path));
	if (image->kind == DB_IMAGE_LANGUAGE && !has_other_version(listing, number))
		return;
	vec_each(other, &profile->tables.images) {
		if (image->id && other->path == image->path &&
		    !db_same_content(&profile->tables, other, image)) {
			buf_printf(out, " (image id %.12s)", profile_text(profile, image->id));
			return;
		}
	}
}

const char *function_name(const struct profile *profile, const struct function *function)
{
	return function->name ? profile_text(profile, function->name) : "(no symbols)";
}
