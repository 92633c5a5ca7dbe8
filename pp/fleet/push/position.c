#include "pp/fleet/push/position.h"

#include "pp/fleet/server/rowbinary.h"
#include "pp/fleet/slices.h"

#define WHOLE_DAYS 2

struct audit {
	struct sender *sender;
	int64_t since;
	bool checks_names;
	struct slice_list commits; /* the commits that a reader would count */
	struct intmap broken;	   /* the attempt ids of commits that lack rows */
};

struct sum {
	uint64_t attempt, samples;
};

static void audit_release(struct audit *audit)
{
	slice_list_release(&audit->commits);
	intmap_release(&audit->broken);
}

static struct error *read_facts(struct sender *sender)
{
	uint64_t identity = sender->facts.identity;
	uint64_t replicas = sender->replicas;
	struct error *err =
		sender->has_tables ? schema_read(sender->client, &sender->facts)
				   : schema_ensure(sender->client, sender->cluster, &sender->facts);

	sender->has_tables = !err && sender->facts.is_ready;
	err = err ?: schema_read_replicas(sender->client, &sender->replicas);
	if (err || replicas != sender->replicas)
		set_release(&sender->checked);
	if (identity != sender->facts.identity || replicas != sender->replicas)
		sender_forget(sender);
	return err;
}

static struct error *ask_end(struct sender *sender, struct fleet_position *out)
{
	struct cursor c;

	TRY(client_select(
		sender->client, NULL, &c,
		"SELECT max(last_slice), max(until_ns) FROM slices WHERE origin = %" PRIu64,
		sender_origin(sender)));
	out->last = cursor_left(&c) ? row_u64(&c) : 0;
	out->end = cursor_left(&c) ? (int64_t)row_u64(&c) : 0;
	c.overrun |= out->end < 0;
	return client_check(sender->client, &c);
}

/* Finds the commits that claim more samples than the fleet has. `rows` is a condition that selects
 * this host's rows of one day. */
static struct error *check_samples(struct audit *audit, const struct attachments *attempts,
				   const char *rows)
{
	struct client *client = audit->sender->client;
	SET(struct sum) sums = { 0 };
	struct cursor c = { 0 };
	struct error *err = client_select(
		client, attempts, &c,
		"SELECT attempt, sum(samples) FROM samples WHERE period >= %u AND %s GROUP BY attempt",
		fleet_period(audit->since), rows);

	while (cursor_left(&c)) {
		struct sum sum = { .attempt = row_u64(&c) };

		sum.samples = row_u64(&c);
		set_find_or_add(&sums, &sum, sizeof(sum.attempt));
	}
	err = err ?: client_check(client, &c) ?: client_select(client, attempts, &c, "SELECT attempt, samples FROM slices WHERE %s", rows);
	while (!err && cursor_left(&c)) {
		struct sum none = { .attempt = row_u64(&c) };

		if (set_entry(&sums, &none, samples)->samples < row_u64(&c))
			intmap_put(&audit->broken, none.attempt, audit);
	}
	set_release(&sums);
	return err ?: client_check(client, &c);
}

/* Clears `is_whole` unless the table names[1] has every id that the column names[0] of the host's
 * samples refers to. */
static struct error *check_ids(struct client *client, const struct attachments *attempts,
			       const char *rows, uint16_t day, const char *const names[2],
			       bool *is_whole)
{
	scoped(attachments_release) struct attachments attached = { 0 };
	struct buf *ids = attachments_add(&attached, "_ids", "id UInt64");
	struct cursor c;

	TRY(client_select(client, attempts, &c,
			  "SELECT DISTINCT %s FROM samples WHERE %s != 0 AND %s", names[0],
			  names[0], rows));
	buf_put(ids, c.data, c.len);
	if (!ids->len)
		return NULL;
	TRY(client_select(client, &attached, &c,
			  "SELECT uniqExact(id) FROM %s WHERE day = toDate(%u) AND id IN _ids",
			  names[1], day));
	*is_whole &= cursor_left(&c) && row_u64(&c) >= ids->len / sizeof(uint64_t);
	return client_check(client, &c);
}

static struct error *check_day(struct audit *audit, uint16_t day)
{
	static const char *const references[][2] = { { "context", "contexts" },
						     { "place", "code" },
						     { "stack", "stacks" } };
	scoped(attachments_release) struct attachments attached = { 0 };
	struct buf *attempts = attachments_add(&attached, "_attempts", "id UInt64");
	scoped(free_pointer) char *rows =
		eformat("day = toDate(%u) AND lot = %u AND attempt IN _attempts", day,
			sender_lot(audit->sender));
	bool has_names = true;

	vec_each(commit, &audit->commits.slices) {
		if (commit->day == day)
			row_put(attempts, commit->attempt, 8);
	}
	TRY(check_samples(audit, &attached, rows));
	for (size_t i = 0; audit->checks_names && i < ARRAY_LEN(references); i++)
		TRY(check_ids(audit->sender->client, &attached, rows, day, references[i],
			      &has_names));
	vec_each(commit, &audit->commits.slices) {
		if (commit->day == day && !has_names)
			intmap_put(&audit->broken, commit->attempt, audit);
	}
	return NULL;
}

/* Checks days from the latest backwards, until WHOLE_DAYS in a row are intact. Days are pushed in
 * order and each is its own partition, so a crash damages the latest ones. */
static struct error *check_days(struct audit *audit)
{
	unsigned before = UINT_MAX;

	for (unsigned whole = 0; whole < WHOLE_DAYS;) {
		size_t broken = audit->broken.len;
		uint16_t day = 0;

		vec_each(commit, &audit->commits.slices)
			day = commit->day < before ? MAX(day, commit->day) : day;
		if (!day)
			break;
		TRY(check_day(audit, day));
		whole = audit->broken.len == broken ? whole + 1 : 0;
		before = day;
	}
	return NULL;
}

static int by_number(const void *left, const void *right)
{
	return COMPARE(((const struct listed_slice *)left)->first,
		       ((const struct listed_slice *)right)->first);
}

static void add_gap(struct fleet_position *out, uint64_t first, uint64_t last)
{
	struct fleet_gap *before = out->gaps.len ? &out->gaps.at[out->gaps.len - 1] : NULL;

	if (before && first <= before->last + 1)
		before->last = MAX(before->last, last);
	else
		vec_add(&out->gaps, { first, last });
}

static void list_gaps(struct audit *audit, struct fleet_position *out)
{
	const struct listed_slice *before = NULL; /* the earlier commit with the highest `last` */

	vec_sort(&audit->commits.slices, by_number);
	vec_each(commit, &audit->commits.slices) {
		/* A new log skips sequence numbers but no time, so that alone is not a gap. */
		if (before && commit->first - 1 > before->last && commit->start != before->end)
			add_gap(out, before->last + 1, commit->first - 1);
		if (intmap_get(&audit->broken, commit->attempt)) {
			add_gap(out, MAX(commit->first, 1), commit->last);
			out->ceiling = MIN(out->ceiling, commit->attempt);
		}
		before = before && before->last > commit->last ? before : commit;
	}
}

/* A replica that has taken over may have the samples of a push, and yet lack their names. Returns
 * whether this is the sender's first check since then. */
static bool meets_new_replicas(struct sender *sender)
{
	size_t known = sender->checked.len;
	uint64_t origin = sender_origin(sender);

	return sender->replicas && set_intern(&sender->checked, &origin) == known;
}

struct error *position_ask(struct sender *sender, int64_t since, struct fleet_position *out)
{
	scoped(audit_release) struct audit audit = { .sender = sender, .since = since };

	if (since == CHECK_THOROUGHLY) {
		sender->has_tables = false;
		sender_forget(sender);
	}
	TRY(read_facts(sender));
	audit.checks_names = meets_new_replicas(sender) || since == CHECK_THOROUGHLY;
	TRY(ask_end(sender, out));
	out->first_day = audit.commits.first_day = sender->facts.first_day;
	out->ceiling = UINT64_MAX;
	audit.commits.client = sender->client;
	TRY(slice_list_fill_origin(&audit.commits, sender_origin(sender), since));
	TRY(check_days(&audit));
	list_gaps(&audit, out);
	return NULL;
}

void sender_release(struct sender *sender)
{
	sender_forget(sender);
	set_release(&sender->checked);
}

void position_release(struct fleet_position *position)
{
	vec_release(&position->gaps);
}
