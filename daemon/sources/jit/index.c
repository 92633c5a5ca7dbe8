#include "daemon/sources/jit/index.h"

#include "libbase/intmap.h"
#include "libbase/sort.h"

/* An address gets no name if more entries than this must be searched for it. */
#define MAX_STEPS 4096

static uint64_t end_of(const struct jit_entry *entry)
{
	return entry->start + entry->size;
}

static void measure_reaches(struct jit_index *index)
{
	uint64_t reach = 0;

	index->reaches.len = 0;
	vec_each(entry, &index->entries) {
		reach = MAX(reach, end_of(entry));
		vec_add(&index->reaches, reach);
	}
}

static int by_age(const void *left, const void *right)
{
	const struct jit_entry *a = left;
	const struct jit_entry *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->position, b->position);
}

/* A moved entry takes over the name, code and lines of the last one that started where it was. */
static void follow_moves(struct jit_index *index)
{
	scoped(intmap_release) struct intmap latest = { 0 };

	/* Entries with the same start are in order of arrival. */
	vec_each(entry, &index->entries) {
		const struct jit_entry *old =
			entry->position & JIT_MOVED
				? intmap_get(&latest, entry->position & ~JIT_MOVED)
				: NULL;

		if (old) {
			entry->position = old->position;
			entry->lines_position = old->lines_position;
			entry->name_check = old->name_check;
		}
		intmap_put(&latest, entry->start, entry);
	}
}

void jit_index_add(struct jit_index *index, const struct jit_listing *listing, int64_t now)
{
	bool has_moves = false;

	if (listing->flags & JIT_REWRITTEN)
		index->entries.len = 0;
	if (index->entries.len + listing->entries.len > JIT_MAX_ENTRIES) {
		vec_sort(&index->entries, by_age);
		size_t kept = MIN(index->entries.len, JIT_MAX_ENTRIES - JIT_MAX_LISTED);

		memmove(index->entries.at, index->entries.at + index->entries.len - kept,
			kept * sizeof(*index->entries.at));
		index->entries.len = kept;
		index->times_forgotten++;
	}
	vec_each(entry, &listing->entries) {
		index->is_timed = entry->time != 0;
		has_moves |= (entry->position & JIT_MOVED) != 0;
		vec_add(&index->entries, *entry)->time = entry->time ? entry->time : now;
	}
	if (has_moves)
		follow_moves(index);
	sort_by_key(index->entries.at, index->entries.len, sizeof(*index->entries.at));
	measure_reaches(index);
}

static bool replaces(const struct jit_entry *a, const struct jit_entry *b, int64_t horizon)
{
	return a->time > b->time && a->time <= horizon && a->start < end_of(b) &&
	       b->start < end_of(a);
}

/* Comparing neighbours finds nearly all replaced entries, and one that stays does no harm. */
void jit_index_prune(struct jit_index *index, int64_t horizon)
{
	struct jit_entry *entries = index->entries.at;
	size_t kept = 0;

	for (size_t i = 0; i < index->entries.len; i++) {
		while (kept && replaces(&entries[i], &entries[kept - 1], horizon))
			kept--;
		if (!kept || !replaces(&entries[kept - 1], &entries[i], horizon))
			entries[kept++] = entries[i];
	}
	index->entries.len = kept;
	measure_reaches(index);
}

static size_t count_up_to(const struct jit_index *index, uint64_t address)
{
	return FIRST_WHERE(i, index->entries.len, index->entries.at[i].start > address);
}

static void nominate(struct jit_verdict *verdict, struct jit_entry entry)
{
	verdict->is_exact = !verdict->count;
	verdict->start = MAX(verdict->start, entry.start);
	verdict->end = MIN(verdict->end, end_of(&entry));
	for (uint32_t i = 0; i < verdict->count; i++) {
		if (verdict->candidates[i].name_check == entry.name_check)
			return;
	}
	for (uint32_t i = 0; i < verdict->count; i++) {
		struct jit_entry other = verdict->candidates[i];

		if (by_age(&entry, &other) > 0) {
			verdict->candidates[i] = entry;
			entry = other;
		}
	}
	if (verdict->count < JIT_MAX_CANDIDATES)
		verdict->candidates[verdict->count++] = entry;
}

struct jit_verdict jit_index_find(const struct jit_index *index, uint64_t address, int64_t first,
				  int64_t last, struct time_span *span)
{
	struct jit_verdict verdict = { .end = UINT64_MAX };
	size_t end = count_up_to(index, address);
	size_t begin = end;
	int64_t settled = 0; /* when the last entry before `first` came */

	for (; begin && index->reaches.at[begin - 1] > address; begin--) {
		const struct jit_entry *entry = &index->entries.at[begin - 1];

		if (end - begin == MAX_STEPS)
			return verdict;
		if (end_of(entry) > address && entry->time <= first)
			settled = MAX(settled, entry->time);
		else if (end_of(entry) > address)
			span->until = MIN(span->until, entry->time);
	}
	span->from = MAX(span->from, settled);
	if (index->is_timed && !settled)
		return verdict;
	/* Without timestamps, an entry that was read after a sample may have been written before
	 * it. And among entries that were read together, the last need not be the one that is still
	 * there. */
	for (size_t i = begin; i < end; i++) {
		const struct jit_entry *entry = &index->entries.at[i];

		if (end_of(entry) > address && entry->time >= settled &&
		    (!index->is_timed || entry->time <= last))
			nominate(&verdict, *entry);
	}
	return verdict;
}

void jit_index_release(struct jit_index *index)
{
	vec_release(&index->entries);
	vec_release(&index->reaches);
}
