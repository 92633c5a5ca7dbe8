#include "libdb/summary/plan.h"

#include "libbase/os/file.h"
#include "libbase/sort.h"

#define NO_PART SIZE_MAX
#define SUMMARY_COST 4 /* a byte of a summary takes about as long as so many of an epoch */

/* The source that was opened last for one kind of period, or for an epoch's own rows. */
struct visit {
	const struct db_epoch *first;
	bool is_open;
	struct db_source source;
	size_t part;
};

/* The slice numbers that are being planned, inclusive. */
struct window {
	uint64_t first, last;
};

struct planner {
	const struct db_question *question;
	struct db_parts *out;
	struct visit summaries[DB_PERIOD_KINDS], rows;
};

static void plan_epochs(struct planner *p, enum db_period_kind above, const struct db_epoch *first,
			const struct db_epoch *end, struct window window);

static bool can_answer(const struct db_question *question, const struct db_period *period,
		       enum db_summary_kind kind)
{
	const struct db_summary_shape *shape = &db_summary_shapes[kind];
	int64_t width = shape->widths[period->kind];

	if (!width || (question->step && width > question->step))
		return false;
	/* Only this kind has the slices from before a roll-up. */
	if (question->grain.code == DB_BY_APP && db_period_has_totals(period))
		return kind == DB_SUMMARY_APPS;
	return shape->grain.code >= question->grain.code &&
	       shape->grain.has_callers >= question->grain.has_callers;
}

/* Whether the range lies within one shorter period, whose summaries are less to read. */
static bool is_hardly_used(const struct db_question *question, const struct db_period *period)
{
	size_t used = 0;

	if (period->kind <= DB_PERIOD_HOUR || question->grain.code == DB_BY_APP)
		return false;
	db_each_period(part, period->kind - 1, period->first, period->end) {
		const struct db_epoch *epoch = part.first;

		while (epoch < part.end && !db_range_has_epoch(&question->range, epoch))
			epoch++;
		used += epoch < part.end;
	}
	return used == 1 &&
	       db_period_from(period->kind - 1, period->first, period->end).end != period->end;
}

static bool open_summary(const struct db_question *question, const struct db_period *period,
			 struct db_source *out)
{
	if (!db_period_needs_file(period) || is_hardly_used(question, period))
		return false;
	for (enum db_summary_kind kind = 0; kind < DB_SUMMARY_KINDS; kind++) {
		if (!can_answer(question, period, kind))
			continue;
		if (!failed(db_source_open(question->db, period, kind, out)) &&
		    (!question->trusts || question->trusts(question->context, out)))
			return true;
		db_source_release(out);
	}
	return false;
}

static bool open_rows(const struct db_question *question, const struct db_period *epoch,
		      struct db_source *out)
{
	if (question->grain.code == DB_BY_APP && db_period_has_totals(epoch)) {
		if (!failed(db_source_open(question->db, epoch, DB_SOURCE_TOTALS, out)))
			return true;
		db_source_release(out);
	}
	struct error *err = db_source_open(question->db, epoch, DB_SOURCE_ROWS, out);

	if (err)
		question->skip(question->context, epoch->first, err);
	return !err;
}

static bool begin_visit(struct planner *p, struct visit *visit, const struct db_period *period)
{
	if (visit->first != period->first) {
		db_source_release(&visit->source);
		visit->first = period->first;
		visit->part = NO_PART;
		visit->is_open = (visit == &p->rows ? open_rows : open_summary)(p->question, period,
										&visit->source);
	}
	return visit->is_open;
}

static void use_slice(struct planner *p, struct visit *visit, const struct db_period *period,
		      uint32_t slice, uint32_t step)
{
	const struct db_source *source = &visit->source;
	const struct db_tables *tables = &source->segment.tables;

	if (visit->part == NO_PART) {
		struct db_part part = { *period, source->kind, .cost = period->first->bytes };

		if (db_source_is_summary(source))
			part.cost = MIN(source->bytes, UINT32_MAX) * SUMMARY_COST;
		while (part.steps.len < tables->slices.len)
			vec_add(&part.steps, DB_UNUSED);
		visit->part = p->out->len;
		vec_add(p->out, part);
	}
	struct db_part *part = &p->out->at[visit->part];

	part->steps.at[slice] = step;
	for (size_t at = db_first_stats(tables, slice);
	     at < tables->event_stats.len && tables->event_stats.at[at].slice == slice; at++)
		part->samples += tables->event_stats.at[at].samples;
}

static void plan_slices(struct planner *p, struct visit *visit, const struct db_period *period,
			struct window window)
{
	const struct db_question *question = p->question;
	const struct db_tables *tables = &visit->source.segment.tables;
	const struct db_slice *slices = tables->slices.at;

	for (uint32_t i =
		     (uint32_t)FIRST_WHERE(at, tables->slices.len, slices[at].last >= window.first);
	     i < tables->slices.len && slices[i].first <= window.last; i++) {
		struct window inner = { MAX(window.first, slices[i].first),
					MIN(window.last, slices[i].last) };
		bool is_inside = inner.first == slices[i].first && inner.last == slices[i].last;
		uint32_t step =
			is_inside ? question->take(question->context, &visit->source, i) : DB_SPLIT;

		if (step == DB_SPLIT && visit != &p->rows)
			plan_epochs(p, period->kind, period->first, period->end, inner);
		else if (step == DB_SPLIT) /* a summary has finer slices than the rows */
			question->skip(question->context, period->first,
				       error_corrupt("%s/totals cannot be read",
						     visit->source.segment.name.text));
		else if (step != DB_UNUSED)
			use_slice(p, visit, period, i, step);
	}
}

static bool is_wanted(const struct planner *p, const struct db_period *period, struct window window)
{
	for (const struct db_epoch *epoch = period->first; epoch < period->end; epoch++) {
		if (epoch->last_slice >= window.first && epoch->first_slice <= window.last &&
		    db_range_has_epoch(&p->question->range, epoch))
			return true;
	}
	return false;
}

static void plan_epochs(struct planner *p, enum db_period_kind above, const struct db_epoch *first,
			const struct db_epoch *end, struct window window)
{
	enum db_period_kind kind = above == DB_PERIOD_EPOCH ? above : above - 1;
	struct visit *visit = above == DB_PERIOD_EPOCH ? &p->rows : &p->summaries[kind];

	db_each_period(period, kind, first, end) {
		if (!is_wanted(p, &period, window))
			continue;
		if (begin_visit(p, visit, &period))
			plan_slices(p, visit, &period, window);
		else if (visit != &p->rows)
			plan_epochs(p, kind, period.first, period.end, window);
	}
}

void db_plan_reading(const struct db_question *question, enum db_period_kind above,
		     const struct db_epoch *first, const struct db_epoch *end, struct db_parts *out)
{
	struct planner p = { question, out, .rows.source = DB_SOURCE_NONE };

	for (enum db_period_kind kind = 0; kind < DB_PERIOD_KINDS; kind++)
		p.summaries[kind].source = DB_SOURCE_NONE;
	plan_epochs(&p, above, first, end, (struct window){ 0, UINT64_MAX });
	for (enum db_period_kind kind = 0; kind < DB_PERIOD_KINDS; kind++)
		db_source_release(&p.summaries[kind].source);
	db_source_release(&p.rows.source);
}

struct error *db_part_open(int db, const struct db_part *part, struct db_source *out)
{
	TRY(db_source_open(db, &part->period, part->kind, out));
	if (out->segment.tables.slices.len != part->steps.len)
		return error_corrupt("%s has changed", out->segment.name.text);
	return NULL;
}

void db_parts_release(struct db_parts *parts)
{
	vec_each(part, parts)
		vec_release(&part->steps);
	vec_release(parts);
}
