#include "pp/changes/report.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/causes/commands.h"
#include "pp/format/header.h"
#include "pp/format/table.h"
#include "pp/incidents/output.h"
#include "pp/time/format.h"

#define MAX_HAPPENINGS 8

static const char *const side_names[SIDES] = { "before", "after" };

static double points_of(const struct mover *mover)
{
	return mover->percent[SIDE_NEW] - mover->percent[SIDE_BASE];
}

/* Whether the mover is of this kind and within the limit. Counts movers of the kind in `listed`. */
static bool is_listed(const struct mover *mover, enum trend_kind kind, uint64_t limit,
		      uint64_t *listed)
{
	return mover->trend->kind == kind && (++*listed <= limit || !limit);
}

static void put_functions(const struct shifts *shifts, const struct shift *shift, uint64_t limit,
			  struct page *page)
{
	const struct profile *profile = &shifts->profile;
	static const char *const titles[] = { "before %", "after %", "points", "cores" };
	scoped(table_release) struct table table = { 0 };
	bool has_cores = shift->all.cores[SIDE_NEW] >= 0;
	uint64_t listed = 0;

	for (size_t i = 0; i < ARRAY_LEN(titles) - !has_cores; i++)
		table_column(&table, titles[i], ALIGN_RIGHT);
	table_column(&table, "image", ALIGN_LEFT);
	table_column(&table, "symbol", ALIGN_LEFT);
	vec_each(mover, &shift->movers) {
		double cores = mover->cores[SIDE_NEW] - mover->cores[SIDE_BASE];

		if (!is_listed(mover, TREND_FUNCTION, limit, &listed))
			continue;
		for (enum side side = 0; side < SIDES; side++)
			table_cell(&table, STYLE_PLAIN,
				   show_format("%.2f", mover->percent[side]).text);
		table_cell(&table, points_of(mover) > 0 ? STYLE_HOT : STYLE_PLAIN,
			   show_format("%+.2f", points_of(mover)).text);
		if (has_cores)
			table_cell(&table, STYLE_PLAIN, show_format("%+.2f", cores).text);
		table_cell(&table, STYLE_PLAIN,
			   path_base(profile_text(profile, mover->trend->path)));
		scoped(free_pointer) char *name =
			eformat(mover->trend->file ? "%s (%s)" : "%s%s",
				strpool_get(&shifts->trends.names, mover->trend->name),
				profile_text(profile, mover->trend->file));

		table_cell(&table, STYLE_PLAIN, mover->trend->is_named ? name : "(no symbols)");
	}
	if (listed)
		table_render(&table, page);
}

/* Prints the commands that show the full comparison and the source of the user's function. */
static void put_next_steps(const struct shifts *shifts, const struct shift *shift,
			   struct page *page)
{
	const struct sides sides = { { shift->since, shift->time }, { shift->time, shift->until } };
	const struct culprit *culprit = &shift->culprit;
	enum side shown =
		culprit->percent[SIDE_NEW] > culprit->percent[SIDE_BASE] ? SIDE_NEW : SIDE_BASE;
	scoped(buf_release) struct buf options = { 0 };

	put_source_options(&shifts->query.selection, &options);
	scoped(free_pointer) char *diff = diff_command(buf_text(&options), &sides);

	page_line(page, STYLE_ASIDE, "Both sides: %s", diff);
	if (!culprit->listing || !shift->subject.counts[SIDE_NEW].samples)
		return; /* nobody needs the source of a program that has ended */
	scoped(free_pointer) char *annotate = annotate_command(
		buf_text(&options), culprit, sides.since[shown], sides.until[shown]);

	page_line(page, STYLE_ASIDE, "Its source: %s", annotate);
}

static void put_subject(const struct shifts *shifts, const struct shift *shift, struct page *page)
{
	const struct mover *subject = &shift->subject;
	const struct culprit *culprit = &shift->culprit;
	scoped(free_pointer) char *service =
		service_label(&shifts->services, &shifts->services.list.at[shift->service]);
	scoped(buf_release) struct buf function = { 0 };

	if (subject->cores[SIDE_NEW] >= 0)
		page_line(page, STYLE_PLAIN, "%s went from %.2f to %.2f cores", service,
			  subject->cores[SIDE_BASE], subject->cores[SIDE_NEW]);
	else
		page_line(page, STYLE_PLAIN, "%s went from %.1f%% to %.1f%%", service,
			  subject->percent[SIDE_BASE], subject->percent[SIDE_NEW]);
	if (!culprit->name || !subject->counts[SIDE_NEW].samples || culprit->keeps_shares)
		return;
	culprit_describe(culprit, &function);
	page_line(page, STYLE_PLAIN,
		  "What changed most in it is %s: from %.1f%% to %.1f%% of its samples",
		  buf_text(&function), culprit->percent[SIDE_BASE], culprit->percent[SIDE_NEW]);
}

static void put_shift(const struct shifts *shifts, const struct shift *shift, uint64_t limit,
		      struct page *page)
{
	scoped(buf_release) struct buf line = { 0 };

	buf_puts(&line, "Shift at ");
	put_time(&line, shift->time - shift->time % SECOND);
	if (shift->all.cores[SIDE_NEW] >= 0)
		buf_printf(&line, ": from %.2f to %.2f cores", shift->all.cores[SIDE_BASE],
			   shift->all.cores[SIDE_NEW]);
	buf_printf(&line, " (%s before, ", show_duration(shift->time - shift->since).text);
	page_put(page, STYLE_PLAIN, "\n");
	page_line(page, STYLE_HEADING, "%s%s after)", buf_text(&line),
		  show_duration(shift->until - shift->time).text);
	put_subject(shifts, shift, page);
	for (size_t i = 0; i < MIN(shift->happenings.len, MAX_HAPPENINGS); i++)
		page_line(page, STYLE_WARM, "Then: %s", shift->happenings.at[i].text);
	put_functions(shifts, shift, limit, page);
	put_next_steps(shifts, shift, page);
}

static void put_sides(struct json *json, const struct mover *mover)
{
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], '{');
		json_count(json, "samples", mover->counts[side].samples);
		json_real(json, "percent", mover->percent[side]);
		if (mover->cores[side] >= 0)
			json_real(json, "cores", mover->cores[side]);
		json_close(json, '}');
	}
}

static void put_movers(struct json *json, const struct shifts *shifts, const struct shift *shift,
		       enum trend_kind kind, uint64_t limit)
{
	const struct profile *profile = &shifts->profile;
	static const char *const lists[] = { "functions", "images", "apps" };
	uint64_t listed = 0;

	json_open(json, lists[kind], '[');
	vec_each(mover, &shift->movers) {
		const struct trend *trend = mover->trend;

		if (!is_listed(mover, kind, limit, &listed))
			continue;
		json_open(json, NULL, '{');
		json_known(json, kind == TREND_APP ? "app" : "image",
			   profile_text(profile, trend->path));
		if (kind == TREND_FUNCTION)
			json_text(json, "symbol",
				  trend->is_named ? strpool_get(&shifts->trends.names, trend->name)
						  : NULL);
		if (trend->file)
			json_text(json, "defined_in", profile_text(profile, trend->file));
		json_real(json, "points", points_of(mover));
		put_sides(json, mover);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_culprit(struct json *json, const struct culprit *culprit)
{
	json_open(json, "user_function", '{');
	culprit_json(culprit, json);
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], '{');
		json_real(json, "percent", culprit->percent[side]);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void put_json(const struct shifts *shifts, const struct incidents *incidents, uint64_t limit,
		     struct buf *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	header_json(shifts->asked, &json);
	incidents_json(incidents, &json);
	json_open(&json, "changes", '[');
	vec_each(shift, &shifts->list) {
		json_open(&json, NULL, '{');
		json_real(&json, "time", (double)shift->time / SECOND);
		json_real(&json, "since", (double)shift->since / SECOND);
		json_real(&json, "until", (double)shift->until / SECOND);
		put_sides(&json, &shift->all);
		for (enum trend_kind kind = 0; kind < TREND_KINDS; kind++)
			put_movers(&json, shifts, shift, kind, limit);
		json_open(&json, "service", '{');
		service_json(&shifts->services, &shifts->services.list.at[shift->service], &json);
		put_sides(&json, &shift->subject);
		json_close(&json, '}');
		if (shift->culprit.name)
			put_culprit(&json, &shift->culprit);
		happenings_json(&shift->happenings, &json);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

void changes_write(const struct shifts *shifts, const struct incidents *incidents,
		   const struct changes_settings *settings, struct page *page)
{
	size_t points = shifts->trends.points.len;

	if (settings->is_json) {
		put_json(shifts, incidents, settings->limit, &page->text);
		return;
	}
	header_text(shifts->asked, page);
	incidents_text(incidents, settings->limit, page);
	vec_each(shift, &shifts->list)
		put_shift(shifts, shift, settings->limit, page);
	if (shifts->list.len || incidents->list.len || !profile_samples(shifts->asked))
		return;
	page_put(page, STYLE_PLAIN, "\n");
	if (points < 2 * SHORTEST_LEVEL)
		page_line(
			page, STYLE_PLAIN,
			"Too short to tell: a shift needs %zu busy slices on each side. 'everprof diff' compares two ranges of any length.",
			SHORTEST_LEVEL);
	else
		page_line(
			page, STYLE_PLAIN,
			"No incidents. No share moved by %g points and stayed there. Slow drifts do not count; 'everprof view' shows them.",
			settings->least);
}
