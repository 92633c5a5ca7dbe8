/* Resolves --since and --until on a fleet, where each host has its own marks. */
#include "libbase/text/text.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/fleet/slices.h"
#include "pp/time/parse.h"
#include "pp/time/range.h"

/* One end of a range. */
struct bound {
	const char *option, *text;
	bool is_mark;
	int64_t time;
};

struct use {
	uint32_t host, name;
	int64_t time;
};

struct uses {
	struct use *at; /* by host, then in order of time */
	size_t len, cap;
};

static struct error *list_marks(struct slice_list *list, const struct selection *selection,
				struct uses *out)
{
	struct cursor c;

	TRY(client_select(
		list->client, NULL, &c,
		"SELECT DISTINCT host, mark, until_ns FROM slices WHERE mark != '' AND day >= toDate(%u) ORDER BY host, until_ns",
		list->first_day));
	while (cursor_left(&c)) {
		struct use use = { .host = row_text(&c, &list->strings) };

		use.name = row_text(&c, &list->strings);
		use.time = (int64_t)row_u64(&c);
		if (selects_host(selection, strpool_get(&list->strings, use.host)))
			vec_add(out, use);
	}
	return client_check(list->client, &c);
}

/* Returns the time of a mark, chosen as on one machine: its first use after `after`, or else its
 * latest use. Returns INT64_MIN if the mark was never used. */
static int64_t find_use(const struct slice_list *list, const struct use *first,
			const struct use *end, const char *name, int64_t after)
{
	int64_t time = INT64_MIN;

	for (const struct use *use = first; use < end && time <= after; use++) {
		if (strcasecmp(strpool_get(&list->strings, use->name), name) == 0)
			time = use->time;
	}
	return time;
}

static struct error *read_bound(struct bound *bound, int64_t now, int64_t after)
{
	struct error *err = bound->text ? time_parse(bound->text, now, after, &bound->time) : NULL;

	bound->is_mark = err && err->kind == ERROR_FAILED;
	if (bound->is_mark)
		error_free(TAKE(err));
	return error_wrap(err, "%s", bound->option);
}

static struct error *add_range(struct slice_list *list, const struct use *first,
			       const struct use *end, struct bound from, struct bound to)
{
	if (from.is_mark)
		from.time = find_use(list, first, end, from.text, INT64_MAX);
	if (from.is_mark && from.time == INT64_MIN)
		return NULL;
	TRY(read_bound(&to, clock_wall(), from.time));
	if (to.is_mark)
		to.time = find_use(list, first, end, to.text, from.text ? from.time : INT64_MAX);
	if (to.time > from.time)
		set_find_or_add(&list->ranges,
				(&(struct host_range){ first->host, from.time, to.time }),
				sizeof(uint32_t));
	return NULL;
}

struct error *slice_list_resolve(struct slice_list *list, const char *since, const char *until,
				 struct selection *selection)
{
	struct bound from = { "--since", since, .time = INT64_MIN };
	struct bound to = { "--until", until, .time = INT64_MAX };
	scoped(vec_free) struct uses uses = { 0 };
	int64_t now = clock_wall();

	TRY(read_bound(&from, now, INT64_MIN));
	TRY(read_bound(&to, now, from.time));
	list->has_marks = from.is_mark || to.is_mark;
	if (!list->has_marks)
		return range_resolve(selection->directory, since, until, now, &selection->range);
	TRY(list_marks(list, selection, &uses));
	for (size_t first = 0, end = 0; first < uses.len; first = end) {
		while (end < uses.len && uses.at[end].host == uses.at[first].host)
			end++;
		TRY(add_range(list, &uses.at[first], &uses.at[end], from, to));
	}
	if (list->ranges.len)
		return NULL;
	return error_remedy(
		error_usage("no host has a range%s%s%s%s", since ? " since " : "", since ?: "",
			    until ? " until " : "", until ?: ""),
		"give times, such as 03:10 or -15m, or marks that the hosts have pushed");
}
