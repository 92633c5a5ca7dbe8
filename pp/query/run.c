#include "pp/query/run.h"

#include <unistd.h>

#include "libbase/text/text.h"
#include "pp/profile/cgroups.h"
#include "pp/profile/inlining.h"
#include "pp/profile/wanted.h"
#include "pp/query/focus.h"
#include "pp/scan/prune.h"
#include "pp/scan/scan.h"
#include "pp/symbolize/names.h"

static struct error *check_recorded(const struct profile *profile, struct texts *notes, bool wanted,
				    uint32_t flag, const char *what, const char *option)
{
	const struct coverage *coverage = &profile->coverage;

	if (!wanted || !coverage->slices || (coverage->flags_all & flag))
		return NULL;
	if (!(coverage->flags_any & flag))
		return error_remedy(
			error_failed("these samples do not say which %s they came from", what),
			"collect with '%s'", option);
	texts_add(notes, "part of this range was collected without '%s', and has no %s", option,
		  what);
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
		if (bucket->caller && profile->query->needs.call_sites)
			vec_add(&profile->called, *bucket);
		if (!profile->locations.at[bucket->location].selected)
			continue;
		profile_count_selected(profile, bucket);
		profile->buckets.at[kept++] = *bucket;
	}
	profile->buckets.len = kept;
	hash_index_release(&profile->buckets.index);
}

/* Checks that the samples were collected with all the detail that the query asks for. */
static struct error *check_collected(const struct profile *profile, struct texts *notes)
{
	const struct query *query = profile->query;
	const struct selection *selection = &query->selection;
	unsigned insisted = query->is_lenient ? 0 : query->needs.keys;

	TRY(check_run(profile));
	TRY(check_recorded(profile, notes, (insisted & BY_TID) || selection->tids.len,
			   DB_HAS_THREADS, "thread", "--separate thread"));
	TRY(check_recorded(profile, notes, (insisted & BY_CPU) || selection->cpus.len, DB_HAS_CPUS,
			   "CPU", "--separate cpu"));
	TRY(check_recorded(profile, notes, (insisted & BY_TITLE) || selection->titles.len,
			   DB_HAS_TITLES, "process title", "--separate title"));
	if (query->is_lenient)
		return NULL;
	TRY(check_recorded(profile, notes, query->needs.requires_stacks, DB_HAS_STACKS, "callers",
			   "--stacks unwind"));
	if (profile->coverage.rolled_up &&
	    ((insisted & (BY_PID | BY_TID)) || selection->pids.len || selection->tids.len))
		texts_add(
			notes,
			"part of this range was rolled up, which drops pids and tids; --keep-detail says when that happens");
	if ((insisted & BY_TIME) && profile->coverage.longest > query->step)
		texts_add(
			notes,
			"slices here last up to %s, longer than the step; each counts in the step in which it began",
			show_duration(profile->coverage.longest).text);
	return NULL;
}

/* Computes the values of the keys `unit`, `container` and `image_id`. */
static void derive_names(struct profile *profile, unsigned keys)
{
	struct db_tables *tables = &profile->tables;

	for (size_t i = 0; (keys & BY_CGROUP) && i < tables->contexts.len; i++) {
		scoped(free_pointer) char *unit =
			cgroup_unit(db_text(tables, tables->contexts.at[i].cgroup));
		scoped(free_pointer) char *container =
			context_container(tables, &tables->contexts.at[i]);

		vec_add(&profile->units, strpool_add(&tables->strings, unit));
		vec_add(&profile->containers, strpool_add(&tables->strings, container));
	}
	vec_each(image, &tables->images)
		vec_add(&profile->image_hashes, db_content_hash(tables, image));
}

unsigned query_scan_keys(const struct query *query)
{
	unsigned keys = query->needs.keys | (query->selection.symbols.len ? BY_SYMBOL : 0);

	if (query->needs.inlining || (keys & BY_LINE) ||
	    (query->splits_unnamed && (keys & BY_SYMBOL)))
		keys |= BY_ADDRESS;
	if (query->needs.call_sites)
		keys |= BY_STACK;
	return keys & (BY_ADDRESS | BY_STACK) ? keys | BY_SYMBOL : keys;
}

struct error *query_complete(struct profile *profile, unsigned keys, struct symbolizer *symbolizer)
{
	const struct query *query = profile->query;
	bool has_lines = query->selection.source; /* a source supplies lines with its samples */

	TRY(check_collected(profile, symbolizer->notes));
	if (keys & BY_SYMBOL)
		names_complete(symbolizer, profile);
	if (query->needs.inlining && !has_lines) {
		names_add_lines(symbolizer, profile, false);
		has_lines = true;
	}
	if (query->needs.inlining == INLINING_CHARGED)
		inlining_charge(profile);
	select_locations(profile);
	if (query->selection.symbols.len)
		prune_finish(&(struct pruner){ .profile = profile });
	if ((keys & BY_LINE) && !has_lines)
		names_add_lines(symbolizer, profile, !(keys & BY_STACK));
	if (query->needs.focus)
		focus_apply(profile);
	derive_names(profile, keys);
	return NULL;
}

static bool has_summaries(const struct query *query)
{
	if (query->selection.source)
		return false;
	scoped(free_pointer) char *path = eformat("%s/" DB_SUMMARIES, query->selection.directory);

	return access(path, F_OK) == 0;
}

/* Most stripped programs have no debug file on any debuginfod server. So the summaries by function
 * are tried first, until a file is found. */
static struct error *scan_local(struct profile *out, unsigned keys, struct symbolizer *symbolizer,
				bool *takes_lumps)
{
	const struct query *query = out->query;

	TRY(scan_database(out, keys, *takes_lumps, symbolizer->notes));
	if (!*takes_lumps || !(keys & BY_SYMBOL) || !names_are_lumped(symbolizer, out))
		return NULL;
	*takes_lumps = false;
	profile_release(out);
	*out = (struct profile){ .query = query };
	return scan_database(out, keys, false, symbolizer->notes);
}

static struct error *run_once(const struct query *query, struct symbolizer *symbolizer,
			      bool *takes_lumps, struct profile *out)
{
	struct sample_source *source = query->selection.source;
	unsigned keys = query_scan_keys(query);

	out->query = query;
	/* A large database nearly always has names to demangle, and the worker is slow to start. */
	if ((keys & BY_SYMBOL) && has_summaries(query))
		worker_prepare(&symbolizer->worker);
	TRY(source ? source->scan(source, out, keys, symbolizer->notes)
		   : scan_local(out, keys, symbolizer, takes_lumps));
	return query_complete(out, keys, symbolizer);
}

/* Whether it pays to find the selected functions first, in the summaries. */
static bool gains_from_wanted(const struct query *query)
{
	const struct needs *needs = &query->needs;

	return query->selection.symbols.len && !query->splits_unnamed &&
	       needs->inlining <= INLINING_LISTED && !needs->totals_only &&
	       (query_scan_keys(query) & (BY_TIME | BY_ADDRESS | BY_STACK)) && has_summaries(query);
}

struct error *query_run(const struct query *query, struct symbolizer *symbolizer,
			struct profile *out)
{
	bool takes_lumps = debuginfod_is_on() && has_summaries(query);

	if (!gains_from_wanted(query))
		return run_once(query, symbolizer, &takes_lumps, out);
	scoped(profile_release) struct profile functions = { 0 };
	scoped(wanted_release) struct wanted wanted = { 0 };
	struct query first = *query;
	struct query second = *query;

	/* A function may have calls to show, and no samples of its own. */
	first.needs =
		(struct needs){ .keys = BY_SYMBOL | (query->needs.call_sites ? BY_STACK : 0) };
	first.max_buckets = 0;
	out->query = query;
	TRY(run_once(&first, symbolizer, &takes_lumps, &functions));
	if (wanted_find(&functions, &wanted))
		second.wanted = &wanted;
	if (functions.coverage.slices) /* a daemon may add other functions meanwhile */
		second.selection.range.through_slice = functions.coverage.last_slice;
	profile_release(&functions);
	struct error *err = run_once(&second, symbolizer, &takes_lumps, out);

	out->query = query;
	return err;
}
