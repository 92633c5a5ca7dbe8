/* Turns a selection into a condition on a fleet's samples. The distinct names are matched against
 * the globs here, and ClickHouse gets the matching ids, so globs work as they do on one machine. */
#include "pp/fleet/entries.h"
#include "pp/fleet/inquiry.h"
#include "pp/fleet/rowbinary.h"

/* Adds "column IN table" to the filter, and returns the buffer for the table's values. A table of
 * 64-bit ids starts with a 0, so that it is never empty. */
static struct buf *add_set(struct inquiry *inquiry, const char *column, const char *table,
			   size_t size)
{
	struct buf *rows =
		attachments_add(&inquiry->attached, table, size == 8 ? "id UInt64" : "id UInt32");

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

static struct error *filter_contexts(struct inquiry *inquiry, struct selection named)
{
	scoped(db_tables_release) struct db_tables names = { 0 };
	struct cursor c;

	TRY(client_select(inquiry->client, NULL, &c,
			  "SELECT DISTINCT id, " CONTEXT_COLUMNS " FROM contexts WHERE %s",
			  buf_text(&inquiry->days)));
	struct buf *rows = add_set(inquiry, "context", "_contexts", 8);

	named.pids.len = named.tids.len = named.cpus.len = 0;
	while (cursor_left(&c)) {
		uint64_t id = row_u64(&c);
		struct db_context context = entries_read_context(&c, &names.strings);

		if (selects_context(&named, &names, &context))
			row_put(rows, id, 8);
	}
	return client_check(inquiry->client, &c);
}

static struct error *filter_images(struct inquiry *inquiry, const struct selection *selection)
{
	scoped(db_tables_release) struct db_tables names = { 0 };
	struct cursor c;

	TRY(client_select(inquiry->client, NULL, &c,
			  "SELECT DISTINCT image, path, build_id FROM code WHERE %s",
			  buf_text(&inquiry->days)));
	struct buf *rows = add_set(inquiry, "image", "_images", 8);

	while (cursor_left(&c)) {
		uint64_t id = row_u64(&c);
		struct db_image image = { .path = row_text(&c, &names.strings) };

		image.build_id = row_text(&c, &names.strings);
		if (selects_image(selection, &names, &image))
			row_put(rows, id, 8);
	}
	return client_check(inquiry->client, &c);
}

static struct error *filter_functions(struct inquiry *inquiry, const struct query *query)
{
	scoped(profile_release) struct profile names = { 0 };
	struct cursor c;

	TRY(client_select(inquiry->client, NULL, &c,
			  "SELECT DISTINCT function, raw_name, symbol, aliases FROM code WHERE %s",
			  buf_text(&inquiry->days)));
	struct buf *rows = add_set(inquiry, "function", "_functions", 8);

	while (cursor_left(&c)) {
		uint64_t id = row_u64(&c);
		struct location location = { .raw_name = row_text(&c, &names.tables.strings) };

		location.name = row_text(&c, &names.tables.strings);
		location.aliases = row_text(&c, &names.tables.strings);
		if (selects_location(&names, &query->selection, &location) &&
		    (!query->detailed ||
		     strpool_find(query->detailed, profile_text(&names, location.raw_name))))
			row_put(rows, id, 8);
	}
	return client_check(inquiry->client, &c);
}

struct error *inquiry_filter(struct inquiry *inquiry)
{
	const struct query *query = inquiry->profile->query;
	const struct selection *s = &query->selection;

	filter_tasks(inquiry, s);
	if (s->events.len || s->apps.len || s->comms.len || s->cgroups.len || s->units.len)
		TRY(filter_contexts(inquiry, *s));
	/* A call site counts the samples of any code below it. */
	if (query->needs.call_sites)
		return NULL;
	if (s->images.len || s->build_ids.len)
		TRY(filter_images(inquiry, s));
	/* INLINING_CHARGED and `splits_unnamed` give locations names that the fleet does not
	 * store. */
	if ((s->symbols.len && query->needs.inlining != INLINING_CHARGED &&
	     !query->splits_unnamed) ||
	    (query->detailed && !s->symbols.len))
		TRY(filter_functions(inquiry, query));
	return NULL;
}
