#include "pp/changes/report.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/format/header.h"
#include "pp/format/table.h"
#include "pp/time/format.h"

#define MAX_HAPPENINGS 8
#define MAX_APPS 3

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

static int64_t second_after(int64_t time)
{
	return (time + SECOND - 1) / SECOND;
}

/* Prints the commands that show the full comparison and the source of the top function. */
static void put_next_steps(const struct shifts *shifts, const struct shift *shift,
			   struct page *page)
{
	const struct profile *profile = &shifts->profile;
	const struct selection *selection = &profile->query->selection;
	const struct mover *first = shift->movers.at;
	scoped(buf_release) struct buf line = { 0 };
	const struct culprit *culprit = &shift->culprit;
	const double *percent = culprit->name ? culprit->percent : first->percent;
	bool has_gained = percent[SIDE_NEW] > percent[SIDE_BASE];

	if (selection->is_named) {
		buf_puts(&line, " --db ");
		escape_shell(&line, selection->database);
	}
	vec_each(host, &selection->hosts) {
		buf_puts(&line, " --host ");
		escape_shell(&line, *host);
	}
	if (selection->range.run != DB_RUN_LATEST)
		buf_puts(&line, " --run all");
	if (selection->frames != FRAMES_ALL)
		buf_printf(&line, " --frames %s", frames_names[selection->frames]);
	page_line(page, STYLE_ASIDE,
		  "Both sides: everprof diff%s --base '--since @%" PRId64 " --until @%" PRId64
		  "' --new '--since @%" PRId64 " --until @%" PRId64 "'",
		  buf_text(&line), shift->since / SECOND, shift->time / SECOND,
		  second_after(shift->time), second_after(shift->until));
	if (!culprit->name && (first->trend->kind != TREND_FUNCTION || !first->trend->is_named))
		return;
	buf_puts(&line, " --symbol ");
	escape_shell(&line,
		     culprit->name ?: strpool_get(&shifts->trends.names, first->trend->name));
	page_line(page, STYLE_ASIDE,
		  "Its source: everprof annotate%s --since @%" PRId64 " --until @%" PRId64,
		  buf_text(&line), (has_gained ? shift->time : shift->since) / SECOND,
		  second_after(has_gained ? shift->until : shift->time));
}

static void put_shift(const struct shifts *shifts, const struct shift *shift, uint64_t limit,
		      struct page *page)
{
	scoped(buf_release) struct buf line = { 0 };
	uint64_t listed = 0;

	put_time(&line, shift->time - shift->time % SECOND);
	if (shift->all.cores[SIDE_NEW] >= 0)
		buf_printf(&line, ": from %.2f to %.2f cores", shift->all.cores[SIDE_BASE],
			   shift->all.cores[SIDE_NEW]);
	buf_printf(&line, " (%s before, ", show_duration(shift->time - shift->since).text);
	page_put(page, STYLE_PLAIN, "\n");
	page_line(page, STYLE_HEADING, "%s%s after)", buf_text(&line),
		  show_duration(shift->until - shift->time).text);
	vec_each(happening, &shifts->happenings) {
		if (shift_is_near(shift, happening) && listed++ < MAX_HAPPENINGS)
			page_line(page, STYLE_WARM, "Then: %s", happening->text);
	}
	listed = 0;
	vec_each(mover, &shift->movers) {
		if (mover->trend->name && is_listed(mover, TREND_APP, MAX_APPS, &listed))
			page_line(page, STYLE_PLAIN, "%s went from %.1f%% to %.1f%%",
				  strpool_get(&shifts->trends.names, mover->trend->name),
				  mover->percent[SIDE_BASE], mover->percent[SIDE_NEW]);
	}
	if (shift->culprit.name)
		page_line(page, STYLE_PLAIN,
			  "%s (%s) went from %.1f%% to %.1f%%, with its native callees",
			  shift->culprit.name, shift->culprit.file,
			  shift->culprit.percent[SIDE_BASE], shift->culprit.percent[SIDE_NEW]);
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
	json_open(json, "language_function", '{');
	json_text(json, "symbol", culprit->name);
	json_text(json, "defined_in", culprit->file);
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], '{');
		json_real(json, "percent", culprit->percent[side]);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void put_json(const struct shifts *shifts, uint64_t limit, struct buf *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	header_json(&shifts->profile, &json);
	json_open(&json, "changes", '[');
	vec_each(shift, &shifts->list) {
		json_open(&json, NULL, '{');
		json_real(&json, "time", (double)shift->time / SECOND);
		json_real(&json, "since", (double)shift->since / SECOND);
		json_real(&json, "until", (double)shift->until / SECOND);
		put_sides(&json, &shift->all);
		for (enum trend_kind kind = 0; kind < TREND_KINDS; kind++)
			put_movers(&json, shifts, shift, kind, limit);
		if (shift->culprit.name)
			put_culprit(&json, &shift->culprit);
		json_open(&json, "happenings", '[');
		vec_each(happening, &shifts->happenings) {
			if (shift_is_near(shift, happening))
				happening_json(happening, &json);
		}
		json_close(&json, ']');
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

void changes_write(const struct shifts *shifts, const struct changes_settings *settings,
		   struct page *page)
{
	size_t points = shifts->trends.points.len;

	if (settings->is_json) {
		put_json(shifts, settings->limit, &page->text);
		return;
	}
	header_text(&shifts->profile, page);
	vec_each(shift, &shifts->list)
		put_shift(shifts, shift, settings->limit, page);
	if (shifts->list.len || !shifts->profile.buckets.len)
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
			"No share moved by %g points and stayed there. Bursts, cycles and slow drifts do not count; 'everprof view' shows them.",
			settings->least);
}
