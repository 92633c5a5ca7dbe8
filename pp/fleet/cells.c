#include "pp/fleet/cells.h"

#include "pp/fleet/server/rowbinary.h"

struct error *cells_list(struct cells *cells, struct client *client,
			 const struct attachments *attached, const char *condition, int64_t length)
{
	struct cursor c;

	TRY(client_select(
		client, attached, &c,
		"SELECT source, min(since_ns), max(since_ns), max(until_ns), min(first_slice), max(last_slice), count(), sum(" ATTEMPT_HASH
		"), max(day) FROM slices WHERE %s GROUP BY source, intDiv(since_ns, %" PRId64 ")",
		condition, length));
	while (cursor_left(&c)) {
		struct cell *cell = vec_add(cells, { .source = row_u64(&c), .length = length });

		cell->first_start = row_time(&c);
		cell->last_start = row_time(&c);
		cell->end = row_time(&c);
		cell->first = row_u64(&c);
		cell->last = row_u64(&c);
		cell->commits = row_u64(&c);
		cell->hashes = row_u64(&c);
		cell->last_day = row_day(&c);
	}
	return client_check(client, &c);
}

void cells_add_commit(struct cells *cells, struct cell commit)
{
	struct cell *cell = cells->len ? &cells->at[cells->len - 1] : NULL;

	if (!cell || cell->is_summed || cell->source != commit.source ||
	    cell->first_start / cell->length != commit.first_start / cell->length) {
		vec_add(cells, commit);
		return;
	}
	cell->first_start = MIN(cell->first_start, commit.first_start);
	cell->end = MAX(cell->end, commit.end);
	cell->first = MIN(cell->first, commit.first);
	cell->last = MAX(cell->last, commit.last);
}

static int by_source_and_start(const void *left, const void *right)
{
	const struct cell *a = left;
	const struct cell *b = right;

	return COMPARE(a->source, b->source) ?: COMPARE(a->first_start, b->first_start);
}

bool cells_find_tangles(struct cells *cells)
{
	bool spoils_summed = false;

	vec_sort(cells, by_source_and_start);
	vec_each(cell, cells) {
		for (struct cell *later = cell + 1;
		     later < cells->at + cells->len && later->source == cell->source &&
		     later->first_start <= cell->end;
		     later++) {
			if (later->first <= cell->last && later->last >= cell->first)
				cell->is_tangled = later->is_tangled = true;
		}
		spoils_summed |= cell->is_summed && cell->is_tangled;
	}
	return spoils_summed;
}

void cells_exclude(const struct cells *cells, int64_t length, struct attachments *attached,
		   struct buf *condition)
{
	const char *table = length == DAY ? "_days" : "_hours";
	struct buf *rows = NULL;

	vec_each(cell, cells) {
		if (!cell->is_summed || cell->length != length)
			continue;
		rows = rows ?: attachments_add(attached, table, "id UInt64, number Int64");
		row_put(rows, cell->source, 8);
		row_put(rows, (uint64_t)(cell->first_start / length), 8);
	}
	if (rows)
		buf_printf(condition, " AND (source, intDiv(since_ns, %" PRId64 ")) NOT IN %s",
			   length, table);
}
