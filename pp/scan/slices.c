#include "pp/scan/slices.h"

#include "libbase/clock.h"
#include "pp/scan/coverage.h"
#include "pp/time/format.h"

/* Call just after adding the slice to the coverage. `before` is the coverage without the slice. */
static void add_milestones(struct profile *profile, const struct coverage *before,
			   const struct db_slice *slice, uint32_t mark)
{
	const struct db_setup *setup = &profile->coverage.setup;
	bool goes_on = before->slices && before->setup.run == setup->run;

	if (goes_on && setup->run == DB_DAEMON_RUN && before->setup.boot_id != setup->boot_id)
		vec_add(&profile->milestones,
			{ MILESTONE_REBOOT, 0, setup->host, before->last_end, slice->start });
	else if (before->slices && slice->start - before->last_end >= SECOND)
		vec_add(&profile->milestones,
			{ MILESTONE_GAP, 0, setup->host, before->last_end, slice->start });
	if (mark)
		vec_add(&profile->milestones,
			{ MILESTONE_MARK, mark, setup->host, slice->end, slice->end });
}

/* Whether all that a selected slice stands for is selected, and in one step. */
static bool goes_together(const struct scanner *scanner, struct db_range range,
			  const struct db_slice *slice, struct db_span span)
{
	int64_t step = scanner->profile->query->step;

	return slice->start >= range.since && span.last_start < range.until &&
	       slice->first > range.after_slice &&
	       (!range.through_slice || slice->last <= range.through_slice) &&
	       (!(scanner->keys & BY_TIME) ||
		step_start(slice->start, step) == step_start(span.last_start, step));
}

/* Only the last of those that it stands for may have no length, and so lie at its very end. */
static bool has_selected_part(const struct selection *selection, struct db_range range,
			      const struct db_tables *from, const struct db_slice *slice,
			      struct db_span span)
{
	range.since -= span.last_start == slice->end && range.since == slice->end;
	return selects_slice_and_host(selection, range, from, slice);
}

/* The copy says nothing of polled waits and branch records, which are not passed on to a fleet. */
static uint32_t copy_slice(struct db_tables *to, const struct db_tables *from, uint32_t number)
{
	uint32_t copy = db_copy_slice(to, from, number, false);
	size_t kept = db_first_stats(to, copy);

	for (size_t at = kept; at < to->event_stats.len; at++) {
		if (!db_is_aside(to, to->event_stats.at[at].event))
			to->event_stats.at[kept++] = to->event_stats.at[at];
	}
	to->event_stats.len = kept;
	return copy;
}

uint32_t slices_take(const struct scanner *scanner, struct db_range range,
		     const struct db_tables *from, uint32_t number, struct db_span span)
{
	struct profile *profile = scanner->profile;
	const struct db_slice *slice = &from->slices.at[number];

	if (!has_selected_part(&profile->query->selection, range, from, slice, span))
		return LEFT_OUT;
	if (span.slices > 1 && !goes_together(scanner, range, slice, span))
		return DB_SPLIT;
	struct coverage before = profile->coverage;

	coverage_add_slice(profile, from, slice, span);
	add_milestones(profile, &before, slice, db_copy_text(&profile->tables, from, slice->mark));
	for (size_t at = db_first_stats(from, number);
	     at < from->event_stats.len && from->event_stats.at[at].slice == number; at++)
		coverage_add_stats(profile, from, &from->event_stats.at[at]);
	struct time_step key = { .host = scanner->keys & BY_HOST ? profile->coverage.setup.host
								 : 0 };

	if (scanner->keys & BY_TIME)
		key.time = step_start(slice->start, profile->query->step);
	if (scanner->keys & BY_SLICE)
		key.time = copy_slice(&profile->tables, from, number);
	uint32_t step = coverage_time_step(profile, key, slice->start, slice->end, slice->covered);

	profile->time_steps.at[step].slices += span.slices;
	return step;
}
