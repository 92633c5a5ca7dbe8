#include "pp/format/spread.h"

/* A ratio of fewer samples than this is off by a third or more. */
#define ENOUGH 10

void spread_columns(struct table *table, const struct profile *profile, const char *prefix,
		    bool with_cores)
{
	for (size_t i = 0; i < profile->events.len; i++) {
		scoped(free_pointer) char *title =
			eformat("%s%s", prefix, profile_text(profile, profile->events.at[i].name));
		struct ratio ratio;

		table_column(table, title, ALIGN_RIGHT);
		table_column(table, "%", ALIGN_RIGHT);
		if (with_cores && profile->events.at[i].cpu_ns)
			table_column(table, "cores", ALIGN_RIGHT);
		if (profile_ratio(profile, i, &ratio))
			table_column(table, ratio.title, ALIGN_RIGHT);
	}
}

static bool is_telling(const struct profile *profile, const struct spread *spread, size_t event)
{
	return spread->of[event].samples >= ENOUGH ||
	       (spread->of[event].samples &&
		(profile->events.at[event].flags & DB_EVENT_EXHAUSTIVE));
}

static void put_cores(struct table *table, const struct group *row, const struct event_total *event,
		      struct count count, enum style style)
{
	/* Use the row's covered time if it has its own, or else each event's. */
	struct group own = { .count = count,
			     .event = event,
			     .covered = row->covered == row->event->covered ? event->covered
									    : row->covered };

	table_cell(table, style, count.samples ? show_percent(group_cores(&own)).text : "");
}

void spread_cells(struct table *table, const struct profile *profile, const struct spread *spread,
		  const struct group *row, enum style style)
{
	for (size_t i = 0; i < profile->events.len; i++) {
		struct ratio ratio;

		count_cells(table, spread->of[i],
			    count_percent(spread->of[i], profile->events.at[i].selected), style);
		if (row && profile->events.at[i].cpu_ns)
			put_cores(table, row, &profile->events.at[i], spread->of[i], style);
		if (profile_ratio(profile, i, &ratio))
			table_cell(
				table, style,
				is_telling(profile, spread, i) &&
						is_telling(profile, spread, ratio.base)
					? show_ratio(&ratio, spread_ratio(spread, i, &ratio)).text
					: "");
	}
}

void count_cells(struct table *table, struct count count, double percent, enum style style)
{
	table_cell(table, style, count.samples ? show_count(count.samples).text : "");
	table_cell(table, style_of_share(percent), count.samples ? show_percent(percent).text : "");
}
