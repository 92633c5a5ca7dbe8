#include "utils/top/incidents.h"

#include "libbase/clock.h"
#include "pp/incidents/output.h"

static struct error *find_before(const struct query *asked, struct symbolizer *symbolizer,
				 int64_t until, enum incident_depth depth, struct incidents *out)
{
	struct query query = *asked;

	incidents_release(out);
	*out = (struct incidents){ 0 };
	query.selection.range =
		(struct db_range){ until - (depth == INCIDENTS_COUNTED ? HOUR : DAY), until,
				   .run = asked->selection.range.run };
	return incidents_find(&query, depth, symbolizer, out);
}

static bool is_during(const struct incident *incident, int64_t since, int64_t until)
{
	vec_each(time, &incident->times) {
		if (time->since < until && time->until > since)
			return true;
	}
	return false;
}

struct error *tour_describe(struct tour *tour, const struct query *query,
			    struct symbolizer *symbolizer, int64_t since, int64_t until,
			    struct page *page)
{
	const struct incident *shown = tour->shown ? &tour->day.list.at[tour->shown - 1] : NULL;

	if (shown && is_during(shown, since, until)) {
		page_line(page, STYLE_HOT, "Incident %zu of %zu (%s):", tour->shown,
			  tour->day.list.len, incident_kinds[shown->kind]);
		incident_put_sentences(shown, page);
		return NULL;
	}
	tour->shown = 0;
	if (tour->until != until)
		TRY(find_before(query, symbolizer, until, INCIDENTS_COUNTED, &tour->hour));
	tour->until = until;
	vec_each(incident, &tour->hour.list) {
		if (!is_during(incident, since, until))
			continue;
		page_line(page, STYLE_HOT, "Incident (i explains): %s", incident->text);
		return NULL;
	}
	if (tour->hour.list.len)
		page_line(page, STYLE_WARM,
			  "%zu incident%s in the hour before; i goes to the worst.",
			  tour->hour.list.len, plural(tour->hour.list.len));
	return NULL;
}

struct error *tour_next(struct tour *tour, const struct query *query, struct symbolizer *symbolizer,
			int64_t until, const struct occurrence **out)
{
	if (!tour->shown)
		TRY(find_before(query, symbolizer, until, INCIDENTS_EXPLAINED, &tour->day));
	if (!tour->day.list.len)
		return error_failed("no incidents in the day before this window");
	tour->shown = tour->shown % tour->day.list.len + 1;
	*out = &tour->day.list.at[tour->shown - 1].worst;
	return NULL;
}

void tour_release(struct tour *tour)
{
	incidents_release(&tour->hour);
	incidents_release(&tour->day);
}
