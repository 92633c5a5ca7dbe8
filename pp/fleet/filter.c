/* Turns a selection into a condition on a fleet's samples. The distinct names are matched against
 * the globs here, and ClickHouse gets the matching ids, so globs work as they do on one machine. */
#include "pp/fleet/entries.h"
#include "pp/fleet/inquiry.h"
#include "pp/fleet/server/rowbinary.h"

/* Adds "column IN table" to the filter, and returns the buffer for the table's values. A table of
 * 64-bit ids starts with a 0, so that it is never empty. */
static struct buf *add_set(struct inquiry *inquiry, const char *column, const char *table,
			   size_t size)
{
	struct buf *rows = attachments_add(&inquiry->parts.attached, table,
					   size == 8 ? "id UInt64" : "id UInt32");

	buf_printf(&inquiry->filter, "%s%s IN %s", inquiry->filter.len ? " AND " : "", column,
		   table);
	if (size == 8)
		row_put(rows, 0, size);
	return rows;
}

static void filter_tasks(struct inquiry *inquiry, const struct selection *selection)
{
	struct buf *rows = selection->pids.len ? add_set(inquiry, "pid", "_pids", 4) : NULL;

	vec_each(pid, &selection->pids)
		row_put(rows, *pid + UINT64_C(1), 4);
	rows = selection->tids.len ? add_set(inquiry, "tid", "_tids", 4) : NULL;
	vec_each(tid, &selection->tids)
		row_put(rows, *tid + UINT64_C(1), 4);
	rows = selection->cpus.len ? add_set(inquiry, "cpu", "_cpus", 4) : NULL;
	vec_each(cpu, &selection->cpus)
		row_put(rows, (uint64_t)*cpu + 1, 4);
}

/* Reads the names in one row into `names`, and returns whether the query selects them. */
typedef bool row_test(const struct query *query, struct cursor *c, struct profile *names);

static bool is_context_selected(const struct query *query, struct cursor *c, struct profile *names)
{
	struct db_context context = entries_read_context(c, &names->tables.strings);
	struct selection named = query->selection;

	named.pids.len = named.tids.len = named.cpus.len = 0;
	return selects_context(&named, &names->tables, &context);
}

static bool is_image_selected(const struct query *query, struct cursor *c, struct profile *names)
{
	struct db_image image = { .path = row_text(c, &names->tables.strings) };

	image.build_id = row_text(c, &names->tables.strings);
	return selects_image(&query->selection, &names->tables, &image);
}

static bool is_function_selected(const struct query *query, struct cursor *c, struct profile *names)
{
	struct location location = { .raw_name = row_text(c, &names->tables.strings) };

	location.name = row_text(c, &names->tables.strings);
	location.aliases = row_text(c, &names->tables.strings);
	return selects_location(names, &query->selection, &location) &&
	       (!query->detailed ||
		strpool_find(query->detailed, profile_text(names, location.raw_name)));
}

/* Restricts `column` to the ids whose names pass the test. `source` is the SQL for an id, its names
 * and their table. */
static struct error *filter_by(struct inquiry *inquiry, const char *column, const char *table,
			       const char *source, row_test *test)
{
	scoped(profile_release) struct profile names = { 0 };
	struct cursor c;

	TRY(client_select(inquiry->client, NULL, &c, "SELECT DISTINCT %s WHERE %s", source,
			  buf_text(&inquiry->days)));

	struct buf *rows = add_set(inquiry, column, table, 8);

	while (cursor_left(&c)) {
		uint64_t id = row_u64(&c);

		if (test(inquiry->profile->query, &c, &names))
			row_put(rows, id, 8);
	}
	return client_check(inquiry->client, &c);
}

struct error *inquiry_filter(struct inquiry *inquiry)
{
	const struct query *query = inquiry->profile->query;
	const struct selection *s = &query->selection;

	filter_tasks(inquiry, s);
	if (s->events.len || s->waits || s->apps.len || selection_keys(s))
		TRY(filter_by(inquiry, "context", "_contexts",
			      "id, " CONTEXT_COLUMNS " FROM contexts", is_context_selected));
	/* A call site counts the samples of any code below it, and so may a frame that is given
	 * them. */
	if (query->needs.call_sites || inquiry->moves_samples)
		return NULL;
	if (s->images.len || s->build_ids.len)
		TRY(filter_by(inquiry, "image", "_images", "image, path, build_id FROM code",
			      is_image_selected));
	/* INLINING_CHARGED and `splits_unnamed` give locations names that the fleet does not
	 * store. */
	if ((s->symbols.len && query->needs.inlining != INLINING_CHARGED &&
	     !query->splits_unnamed) ||
	    (query->detailed && !s->symbols.len))
		TRY(filter_by(inquiry, "function", "_functions",
			      "function, raw_name, symbol, aliases FROM code",
			      is_function_selected));
	return NULL;
}
