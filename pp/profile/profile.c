#include "pp/profile/profile.h"

#include "libbase/text/text.h"
#include "libdb/write/timeline.h"
#include "pp/profile/inlining.h"
#include "pp/query/prune.h"
#include "pp/query/scan.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/names.h"

struct event_total *profile_event(const struct profile *profile, uint32_t name)
{
	struct event_total *event = profile->events.at;

	while (event->name != name)
		event++;
	return event;
}

bool event_is_time(const struct profile *profile, const struct event_total *event)
{
	const char *name = profile_text(profile, event->name);

	return (event->flags & DB_EVENT_TIME) || streq(name, "cpu-clock") ||
	       streq(name, DB_OFF_CPU);
}

bool event_is_cpu(const struct profile *profile, const struct event_total *event)
{
	return event->cpu_ns && !streq(profile_text(profile, event->name), DB_OFF_CPU);
}

bool profile_events_are(const struct profile *profile, uint32_t flag)
{
	vec_each(event, &profile->events) {
		if (event->selected.samples && !(event->flags & flag))
			return false;
	}
	return profile_samples(profile) > 0;
}

uint64_t profile_samples(const struct profile *profile)
{
	uint64_t samples = 0;

	vec_each(event, &profile->events)
		samples += event->selected.samples;
	return samples;
}

uint64_t profile_lost(const struct profile *profile)
{
	uint64_t lost = 0;

	vec_each(event, &profile->events) {
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			lost += event->lost[cause];
	}
	return lost;
}

static struct error *check_recorded(struct profile *profile, bool wanted, uint32_t flag,
				    const char *what, const char *option)
{
	const struct coverage *coverage = &profile->coverage;

	if (!wanted || !coverage->slices || (coverage->flags_all & flag))
		return NULL;
	if (!(coverage->flags_any & flag))
		return error_remedy(
			error_failed("these samples do not say which %s they came from", what),
			"collect with '%s'", option);
	texts_add(&profile->notes, "part of this range was collected without '%s', and has no %s",
		  option, what);
	return NULL;
}

static struct error *check_run(const struct profile *profile)
{
	uint32_t run = profile->query->selection.range.run;

	if (run == DB_RUN_ALL || run == DB_RUN_LATEST || run <= profile->last_run)
		return NULL;
	struct error *err =
		error_failed("%s has no run %u", profile->query->selection.database, run);

	if (!profile->last_run)
		return error_remedy(err, "only 'everprof record' adds runs; leave --run out");
	return error_remedy(err, "its runs are 1 to %u; --run all shows them together",
			    profile->last_run);
}

static bool selects_any(const struct profile *profile, const struct selection *selection,
			uint32_t list)
{
	scoped(free_pointer) char *names = estrdup(profile_text(profile, list));

	for (char *rest = list ? names : NULL, *name; (name = strsep(&rest, LIST_MARK));) {
		if (selects_symbol(selection, name, strchr(name, '(') ? "" : name))
			return true;
	}
	return false;
}

bool selects_location(const struct profile *profile, const struct selection *selection,
		      const struct location *location)
{
	return selects_symbol(selection, profile_text(profile, location->name),
			      profile_text(profile, location->raw_name)) ||
	       selects_any(profile, selection, location->aliases) ||
	       selects_any(profile, selection, location->inlined_into);
}

static void select_locations(struct profile *profile)
{
	const struct selection *selection = &profile->query->selection;
	const struct db_tables *tables = &profile->tables;
	scoped(free_pointer) bool *images = ecalloc(tables->images.len, sizeof(bool));
	size_t kept = 0;

	for (size_t i = 0; i < tables->images.len; i++)
		images[i] = selects_image(selection, tables, &tables->images.at[i]);
	vec_each(location, &profile->locations)
		location->selected =
			images[location->image] && selects_location(profile, selection, location);
	vec_each(bucket, &profile->buckets) {
		if (bucket->caller && (profile->query->needs & NEED_CALL_SITES))
			vec_add(&profile->called, *bucket);
		if (!profile->locations.at[bucket->location].selected)
			continue;
		count_add(
			&profile_event(profile, profile->tables.contexts.at[bucket->context].event)
				 ->selected,
			bucket->count);
		profile->buckets.at[kept++] = *bucket;
	}
	profile->buckets.len = kept;
	hash_index_release(&profile->buckets.index);
}

struct error *profile_load(const struct query *query, struct profile *out)
{
	const struct selection *selection = &query->selection;
	unsigned needs = query->needs | (selection->symbols.len ? NEED_SYMBOL : 0);
	unsigned insisted = query->is_lenient ? 0 : needs;
	bool inlines = needs & (NEED_INLINE | NEED_INLINE_NAMES);

	if (inlines || (needs & (NEED_LINE | NEED_TIMELINE)) ||
	    (query->splits_unnamed && (needs & NEED_SYMBOL)))
		needs |= NEED_ADDRESS;
	if (needs & (NEED_CALLERS | NEED_CALL_SITES))
		needs |= NEED_STACKS;
	if (needs & (NEED_ADDRESS | NEED_STACKS))
		needs |= NEED_SYMBOL;
	if (needs & NEED_TIMELINE)
		needs |= NEED_LABELS;
	out->query = query;
	TRY(selection->source ? selection->source->scan(selection->source, out, needs)
			      : scan_database(out, needs));
	TRY(check_run(out));
	TRY(check_recorded(out, (insisted & NEED_TID) || selection->tids.len, DB_HAS_THREADS,
			   "thread", "--separate thread"));
	TRY(check_recorded(out, (insisted & NEED_CPU) || selection->cpus.len, DB_HAS_CPUS, "CPU",
			   "--separate cpu"));
	TRY(check_recorded(out, insisted & NEED_CALLERS, DB_HAS_STACKS, "callers",
			   "--stacks unwind"));
	if (out->coverage.rolled_up && !query->is_lenient &&
	    ((needs & (NEED_PID | NEED_TID)) || selection->pids.len || selection->tids.len))
		texts_add(
			&out->notes,
			"part of this range was rolled up, which drops pids and tids; --keep-detail says when");
	if ((needs & NEED_TIME) && !query->is_lenient && out->coverage.longest > query->step)
		texts_add(
			&out->notes,
			"slices here last up to %s, longer than the step; each counts in the step in which it began",
			show_duration(out->coverage.longest).text);
	if (needs & NEED_SYMBOL)
		names_complete(out);
	if (inlines && !selection->source)
		names_add_lines(out, false);
	if (needs & NEED_INLINE)
		inlining_charge(out);
	select_locations(out);
	if (selection->symbols.len)
		prune_finish(&(struct pruner){ .profile = out });
	if ((needs & NEED_LINE) && !inlines && !selection->source)
		names_add_lines(out, !(needs & NEED_STACKS));
	return NULL;
}

void profile_release(struct profile *profile)
{
	worker_stop(&profile->worker);
	debuginfod_release(profile);
	db_timeline_close(profile->timeline);
	used_files_release(&profile->used);
	db_tables_release(&profile->tables);
	set_release(&profile->locations);
	set_release(&profile->lines);
	set_release(&profile->calls);
	set_release(&profile->time_steps);
	set_release(&profile->buckets);
	vec_release(&profile->called);
	vec_release(&profile->milestones);
	set_release(&profile->events);
	vec_release(&profile->may_name_more);
	texts_release(&profile->notes);
}

void query_release(struct query *query)
{
	selection_release(&query->selection);
	texts_release(&query->debug_dirs);
	texts_release(&query->vmlinux);
}
