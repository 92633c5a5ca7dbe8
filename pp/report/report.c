#include "pp/report/report.h"

#include "libbase/sort.h"
#include "pp/query/advice.h"

static struct key_list detail_keys(const struct report_settings *settings)
{
	struct key_list keys = settings->keys;

	if (settings->details)
		error_free(keys_parse("address,line", &keys));
	keys_add_remarks(&keys, settings->inlines);
	return keys;
}

bool report_has_stacks(const struct report_settings *settings)
{
	return settings->view != VIEW_FLAT || settings->stacks.focus.len ||
	       settings->stacks.hide.len;
}

struct needs report_needs(const struct report_settings *settings)
{
	struct key_list keys = detail_keys(settings);
	struct needs needs = { .inlining =
				       settings->inlines ? INLINING_CHARGED : INLINING_IGNORED };

	if (report_has_stacks(settings)) {
		needs = stacks_needs(&settings->stacks);
		needs.requires_stacks = true;
	}
	needs.keys |= keys_mask(&keys);
	needs.takes_units = !report_has_stacks(settings);
	return needs;
}

static int compare_rows(const struct report *report, const struct group *a, const struct group *b)
{
	const struct key_list *keys = &report->settings->keys;

	for (size_t i = report->is_folded; i < keys->len; i++) {
		if (a->values[i] != b->values[i] && !key_only_informs(keys->at[i]))
			return COMPARE(a->values[i], b->values[i]);
	}
	return 0;
}

static int by_row_then_address(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	const struct group *a = left;
	const struct group *b = right;
	int address = keys_find(&report->detail_keys, "address");
	int order = compare_rows(report, a, b);

	return order ?: COMPARE(a->values[address], b->values[address]);
}

const struct group *report_details(const struct report *report, const struct group *row,
				   size_t *count)
{
	const struct groups *details = &report->details;
	size_t low = FIRST_WHERE(i, details->len, compare_rows(report, &details->at[i], row) >= 0);

	for (*count = 0; low + *count < details->len; ++*count) {
		if (compare_rows(report, &details->at[low + *count], row) != 0)
			break;
	}
	return *count ? &details->at[low] : NULL;
}

static struct error *find_rows(struct report *report, struct stacks *stacks)
{
	const struct report_settings *settings = report->settings;
	const struct tree_settings tree = { settings->view, settings->stacks.focus.len > 0,
					    settings->threshold, settings->limit, settings->depth };

	if (report_has_stacks(settings)) {
		TRY(stacks_build(report->profile, &settings->keys, &settings->stacks, stacks));
		report->rows.keys = &settings->keys;
		report->hidden_rows = tree_build(stacks, &tree, &report->rows);
		return NULL;
	}
	groups_build(report->profile, &settings->keys, &report->rows);
	report->hidden_rows = report->rows.len;
	if (report->side_by_side) {
		side_by_side_build(report->profile, &report->rows, report->side_by_side);
		report->hidden_rows =
			report->is_folded ? report->side_by_side->spreads.len : report->rows.len;
	}
	groups_trim(&report->rows, settings->threshold, settings->limit);
	if (report->is_folded)
		side_by_side_fold(report->side_by_side, &report->rows);
	report->hidden_rows -= report->rows.len;
	return NULL;
}

struct error *report_write(const struct profile *profile, const struct report_settings *settings,
			   struct page *page)
{
	struct report report = { .profile = profile,
				 .settings = settings,
				 .detail_keys = detail_keys(settings) };
	scoped(stacks_release) struct stacks stacks = { 0 };
	int time = settings->view == VIEW_FLAT ? keys_find(&settings->keys, "time") : -1;
	scoped(side_by_side_release) struct side_by_side rows_side_by_side = { 0 };
	scoped(side_by_side_release) struct side_by_side details_side_by_side = { 0 };

	if (profile_is_side_by_side(profile) && !report_has_stacks(settings)) {
		report.side_by_side = &rows_side_by_side;
		report.details_side_by_side = &details_side_by_side;
		report.is_folded = settings->format == FORMAT_TEXT && !settings->lists_events;
	}
	TRY(find_rows(&report, &stacks));
	if (settings->details && report.rows.len) {
		groups_build(profile, &report.detail_keys, &report.details);
		if (report.side_by_side)
			side_by_side_build(profile, &report.details, &details_side_by_side);
		if (report.is_folded)
			side_by_side_fold(&details_side_by_side, &report.details);
		qsort_r(report.details.at, report.details.len, sizeof(struct group),
			by_row_then_address, &report);
	}
	if (settings->format == FORMAT_JSON) {
		report_json(&report, &page->text);
	} else if (settings->format == FORMAT_CSV) {
		report_csv(&report, &page->text);
	} else {
		if (time >= 0)
			groups_sort_by_key(profile, &report.rows, (size_t)time);
		report_text(&report, page);
	}
	if (settings->notes)
		advise_on_rows(profile, &report.rows, settings->notes);
	groups_release(&report.rows);
	groups_release(&report.details);
	return NULL;
}
