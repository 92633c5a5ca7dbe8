#include "pp/query/prune.h"

#include "libbase/sort.h"
#include "libdb/merge/row_filter.h"

/* No cell with this share of an average moment is rare, whatever the budget. */
#define NEVER_RARE 100

struct placed_cell {
	uint64_t moment;
	struct cell *cell;
};

uint32_t thinning_place(struct profile *profile, uint32_t image, uint32_t *known)
{
	uint32_t name = strpool_add(&profile->tables.strings, DB_PRUNED);
	struct place place = { PRUNED_ADDRESS,	 image,	       .symbol_start = PRUNED_ADDRESS,
			       .raw_name = name, .name = name, .selected = true };

	if (!known[image])
		known[image] =
			set_place(&profile->places, &place, offsetof(struct place, line)) + 1;
	return known[image] - 1;
}

/* `reached` is by call, and all zeroes before and after. */
static void fold_moment(struct profile *profile, const struct placed_cell *cells, size_t count,
			uint64_t *reached, uint32_t *pruned)
{
	const struct call *calls = profile->calls.at;
	uint64_t least = profile->coverage.pruned_below;
	VEC(uint32_t) touched = { 0 };

	for (size_t i = 0; i < count; i++) {
		for (uint32_t at = cells[i].cell->caller; at; at = calls[at - 1].caller) {
			if (!reached[at])
				vec_add(&touched, at);
			reached[at] += cells[i].cell->count.samples;
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct cell *cell = cells[i].cell;

		if (cell->count.samples >= least)
			continue;
		while (cell->caller && reached[cell->caller] < least)
			cell->caller = calls[cell->caller - 1].caller;
		cell->place =
			thinning_place(profile, profile->places.at[cell->place].image, pruned);
	}
	vec_each(at, &touched)
		reached[*at] = 0;
	vec_release(&touched);
}

static void merge_equals(struct profile *profile)
{
	size_t count = profile->cells.len;

	hash_index_release(&profile->cells.index);
	profile->cells.len = 0;
	for (size_t i = 0; i < count; i++) {
		struct cell cell = profile->cells.at[i];
		struct count more = cell.count;

		cell.count = (struct count){ 0 };
		uint32_t at = set_place(&profile->cells, &cell, offsetof(struct cell, count));

		count_add(&profile->cells.at[at].count, more);
	}
}

/* Folds the moments that have a cell at `first` or later. */
static void fold(struct profile *profile, size_t first)
{
	scoped(free_pointer) bool *is_due = ecalloc(profile->moments.len, sizeof(bool));
	scoped(free_pointer) uint64_t *reached = ecalloc(profile->calls.len + 1, sizeof(*reached));
	scoped(free_pointer) uint32_t *pruned =
		ecalloc(profile->tables.images.len, sizeof(*pruned));
	VEC(struct placed_cell) due = { 0 };

	for (size_t i = first; i < profile->cells.len; i++)
		is_due[profile->cells.at[i].moment] = true;
	vec_each(cell, &profile->cells) {
		if (is_due[cell->moment])
			vec_add(&due, { cell->moment, cell });
	}
	sort_by_key(due.at, due.len, sizeof(*due.at));
	for (size_t start = 0, end = 0; start < due.len; start = end) {
		while (end < due.len && due.at[end].moment == due.at[start].moment)
			end++;
		fold_moment(profile, due.at + start, end - start, reached, pruned);
	}
	vec_release(&due);
	merge_equals(profile);
}

void thinning_finish(struct thinning *thinning)
{
	struct profile *profile = thinning->profile;
	uint64_t *least = &profile->coverage.pruned_below;
	size_t most = profile->query->most_cells;
	uint64_t samples = 0;

	if (!most || (!*least && profile->cells.len <= most))
		return;
	vec_each(cell, &profile->cells)
		samples += cell->count.samples;
	if (*least)
		fold(profile, thinning->settled);
	while (profile->cells.len > most &&
	       (!*least || *least < samples / profile->moments.len / NEVER_RARE / 2)) {
		*least = MAX(*least * 2, 2);
		fold(profile, 0);
	}
	thinning->settled = profile->cells.len;
}

void thinning_continue(struct thinning *thinning)
{
	if (thinning->profile->cells.len > thinning->settled + thinning->profile->query->most_cells)
		thinning_finish(thinning);
}
