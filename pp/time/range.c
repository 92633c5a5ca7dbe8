#include "pp/time/range.h"

#include "libbase/text/text.h"
#include "pp/time/format.h"
#include "pp/time/parse.h"
#include "pp/time/stretches.h"

/* One end of a range. */
struct bound {
	int64_t time;
	uint64_t slice; /* the mark's slice, or 0 if the bound is a time */
};

/* Several marks may share a name. Chooses the first one after `after`, or else the latest. */
static struct error *find_mark(const char *database, const char *name, const struct bound *after,
			       struct error *not_a_time, struct bound *out)
{
	scoped(stretches_release) struct stretches held = { 0 };
	struct db_range marked = DB_EVERYTHING;

	marked.only_marked = true;
	struct error *err = stretches_load(database, marked, &held);

	vec_each(mark, &held.marks) {
		if (strcasecmp(strpool_get(&held.strings, mark->name), name) != 0)
			continue;
		*out = (struct bound){ mark->time, mark->slice };
		if (after && (after->slice ? mark->slice > after->slice : mark->time > after->time))
			break;
	}
	if (!err && !out->slice) {
		scoped(free_pointer) const char **names = ecalloc(held.marks.len, sizeof(*names));

		for (size_t i = 0; i < held.marks.len; i++)
			names[i] = strpool_get(&held.strings, held.marks.at[i].name);
		const char *nearest = text_nearest(name, names, held.marks.len);

		err = error_usage("'%s' is neither a time nor a mark", name);
		err = nearest ? error_remedy(err, "did you mean the mark '%s'?", nearest)
			      : error_remedy(err, "%s; 'everprof history' lists the marks",
					     not_a_time->remedy);
	}
	error_free(not_a_time);
	return err;
}

static struct error *find_bound(const char *database, const char *text, int64_t now,
				const struct bound *after, struct bound *out)
{
	struct error *err = time_parse(text, now, after ? after->time : INT64_MIN, &out->time);

	return err && err->kind == ERROR_FAILED ? find_mark(database, text, after, err, out) : err;
}

struct error *range_resolve(const char *database, const char *since, const char *until, int64_t now,
			    struct db_range *range)
{
	struct bound from = { INT64_MIN, 0 };
	struct bound to = { INT64_MAX, 0 };

	if (since)
		TRY(error_wrap(find_bound(database, since, now, NULL, &from), "--since"));
	if (until)
		TRY(error_wrap(find_bound(database, until, now, since ? &from : NULL, &to),
			       "--until"));
	if (from.slice && to.slice ? to.slice <= from.slice : to.time <= from.time) {
		scoped(buf_release) struct buf times = { 0 };

		put_time(&times, from.time);
		buf_puts(&times, " is not before ");
		put_time(&times, to.time);
		return error_remedy(error_usage("the range is empty: %s", buf_text(&times)),
				    "swap --since and --until");
	}
	/* Marks select by sequence number, which stays correct even if the clock was stepped. */
	range->since = from.slice ? INT64_MIN : from.time;
	range->until = to.slice ? INT64_MAX : to.time;
	range->after_slice = from.slice;
	range->through_slice = to.slice;
	if ((from.slice || to.slice) && range->run == DB_RUN_LATEST)
		range->run = DB_DAEMON_RUN;
	return NULL;
}
