/* The words and figures that all forms of an annotation share. */
#include "libbase/text.h"
#include "pp/annotate/views.h"

static void put_cells(struct table *table, struct count count, double percent)
{
	table_cell(table, style_of_share(percent),
		   count.samples ? show_count(count.samples).text : "");
	table_cell(table, style_of_share(percent), count.samples ? show_percent(percent).text : "");
}

void put_margin(struct table *table, const struct listing *listing, uint32_t event,
		struct count count)
{
	put_cells(table, count, listing_percent(listing, event, count));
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

void put_total(struct buf *out, const struct listing *listing, uint32_t event, struct count count)
{
	buf_printf(out, "%s sample%s, %s%%", show_count(count.samples).text, plural(count.samples),
		   show_percent(listing_percent(listing, event, count)).text);
	if (listing->profile->events.len > 1)
		buf_printf(out, " of %s", profile_text(listing->profile, event));
}

void put_image(struct buf *out, const struct listing *listing, uint32_t number)
{
	const struct profile *profile = listing->profile;
	const struct db_image *image = &profile->tables.images.at[number];

	buf_puts(out, profile_text(profile, image->path));
	vec_each(other, &profile->tables.images) {
		if (image->id && other->path == image->path && other->id != image->id) {
			buf_printf(out, " (build %.12s)", profile_text(profile, image->id));
			return;
		}
	}
}

const char *function_name(const struct profile *profile, const struct function *function)
{
	return function->name ? profile_text(profile, function->name) : "(no symbols)";
}
