#include "pp/scan/plan.h"

#include "pp/time/format.h"

/* What only an epoch's own rows have. */
#define DETAIL_KEYS (BY_PID | BY_TID | BY_CPU | BY_ADDRESS | BY_LINE | BY_STACK)

/* Whether all slices are selected, and count in one time step. */
static bool is_one_step(const struct scanner *scanner, struct db_range range,
			const struct db_tables *tables)
{
	const struct query *query = scanner->profile->query;
	const struct db_slice *first = tables->slices.at;

	vec_each(slice, &tables->slices) {
		if (!selects_slice_and_host(&query->selection, range, tables, slice) ||
		    ((scanner->keys & BY_SLICE) && slice != first) ||
		    ((scanner->keys & BY_HOST) && tables->setups.at[slice->setup].host !=
							  tables->setups.at[first->setup].host) ||
		    ((scanner->keys & BY_TIME) && step_start(slice->start, query->step) !=
							  step_start(first->start, query->step)))
			return false;
	}
	return true;
}

static bool try_functions(const struct scanner *scanner, struct db_snapshot *snapshot, size_t index,
			  struct db_segment *out)
{
	if (!db_snapshot_try_summary(snapshot, index, DB_SUMMARY_FUNCTIONS, out))
		return false;
	if (is_one_step(scanner, db_snapshot_range(snapshot), &out->tables))
		return true;
	db_segment_release(out);
	*out = (struct db_segment){ 0 };
	return false;
}

static bool try_smaller(const struct scanner *scanner, struct db_snapshot *snapshot, size_t index,
			struct db_segment *out)
{
	const struct selection *selection = &scanner->profile->query->selection;
	unsigned keys = scanner->keys;

	if ((keys & DETAIL_KEYS) || selection->pids.len || selection->tids.len ||
	    selection->cpus.len || framing_moves_samples(scanner->profile, keys))
		return false;
	/* Totals come first, because they have the slices from before the roll-up. */
	if (!(keys & ~(unsigned)(BY_APP | BY_TIME | BY_HOST)) &&
	    !selection_needs_detail(selection) && db_snapshot_try_totals(snapshot, index, out))
		return true;
	if (!(keys & BY_SYMBOL) && db_snapshot_try_summary(snapshot, index, DB_SUMMARY_SLICES, out))
		return true;
	return try_functions(scanner, snapshot, index, out);
}

struct error *plan_open_segment(const struct scanner *scanner, struct db_snapshot *snapshot,
				size_t index, struct db_segment *out)
{
	if (!scanner->profile->query->needs.totals_only &&
	    try_smaller(scanner, snapshot, index, out))
		return NULL;
	return db_snapshot_open_segment(snapshot, index, out);
}
