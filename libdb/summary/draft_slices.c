/* Plans a draft: chooses its sources, and merges their slices. See draft.h. */
#include "libdb/summary/draft.h"

static int64_t width_of(const struct db_draft *draft)
{
	return db_summary_shapes[draft->kind].widths[draft->period.kind];
}

/* Whether the draft's last slice has the same events at the same rates. */
static bool has_same_events(const struct db_tables *to, const struct db_tables *from,
			    uint32_t slice)
{
	size_t ours = db_first_stats(to, (uint32_t)to->slices.len - 1);
	size_t theirs = db_first_stats(from, slice);

	if (to->event_stats.len - ours != db_first_stats(from, slice + 1) - theirs)
		return false;
	for (; ours < to->event_stats.len; ours++, theirs++) {
		const struct db_event_stats *a = &to->event_stats.at[ours];
		const struct db_event_stats *b = &from->event_stats.at[theirs];

		if (a->frequency != b->frequency || a->period != b->period ||
		    a->flags != b->flags || !streq(db_text(to, a->event), db_text(from, b->event)))
			return false;
	}
	return true;
}

/* Slices are merged only if a report's header would not tell the difference. */
static bool may_merge(struct db_draft *draft, const struct db_tables *from, uint32_t number,
		      struct db_span span)
{
	struct db_tables *to = &draft->tables;
	const struct db_slice *next = &from->slices.at[number];
	int64_t width = width_of(draft);

	if (!to->slices.len)
		return false;
	const struct db_slice *last = &to->slices.at[to->slices.len - 1];

	return !last->mark && last->end == next->start && last->end > last->start &&
	       last->start / width == next->start / width &&
	       draft->slices.at[draft->slices.len - 1].span.level == span.level &&
	       !last->counters[DB_WATCHED_KNOWN] == !next->counters[DB_WATCHED_KNOWN] &&
	       last->setup == db_copy_setup(to, from, from->setups.at[next->setup]) &&
	       has_same_events(to, from, number);
}

static uint32_t take(void *context, const struct db_source *source, uint32_t slice)
{
	struct db_draft *draft = context;
	const struct db_tables *from = &source->segment.tables;
	struct db_span span = db_source_span(source, slice);

	if (from->slices.at[slice].start / width_of(draft) != span.last_start / width_of(draft))
		return DB_SPLIT;
	bool merges = may_merge(draft, from, slice, span);

	if (merges) {
		struct db_span earlier = draft->slices.at[--draft->slices.len].span;

		span.slices += earlier.slices;
		span.longest = MAX(span.longest, earlier.longest);
	}
	vec_add(&draft->slices, { .span = span });
	if (source->rarity && db_summary_shapes[draft->kind].grain.has_callers)
		draft->rarity = MIN(draft->rarity ?: UINT64_MAX, source->rarity);
	return db_copy_slice(&draft->tables, from, slice, merges);
}

static void skip(void *context, const struct db_epoch *epoch, struct error *err)
{
	struct db_draft *draft = context;

	(void)epoch;
	error_free(draft->error);
	draft->error = err;
}

struct error *db_draft_plan(struct db_draft *draft)
{
	const struct db_question question = { .db = draft->db,
					      .range = DB_EVERYTHING,
					      .grain = db_summary_shapes[draft->kind].grain,
					      .step = width_of(draft),
					      .context = draft,
					      .take = take,
					      .skip = skip };

	draft->rarity = draft->prunes_below;
	db_plan_reading(&question, draft->period.kind, draft->period.first, draft->period.end,
			&draft->parts);
	return TAKE(draft->error);
}

bool db_draft_is_needless(const struct db_draft *draft)
{
	const struct db_part *part = draft->parts.at;

	return !draft->parts.len || (draft->parts.len == 1 && part->kind == draft->kind &&
				     2 * draft->slices.len > part->steps.len);
}
