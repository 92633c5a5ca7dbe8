#include "pp/fleet/summaries.h"

#include "pp/fleet/server/rowbinary.h"

#define CHAIN_NUMBERS 7

void summaries_want(struct summaries *summaries, uint64_t fingerprint, int64_t start)
{
	fleet_days_add(&summaries->days, fleet_day(start));
	row_put(&summaries->wanted, fingerprint, 8);
}

void summary_put(const struct summaries *summaries, const struct summary *summary, struct buf *out)
{
	size_t count = summary->end_chain - summary->first_chain;

	row_put(out, summary->fingerprint, 8);
	row_put(out, summary->attempt, 8);
	row_put(out, summary->slices, 8);
	buf_varint(out, count);
	for (size_t i = summary->first_chain; i < summary->end_chain; i++)
		row_put_text(out, strpool_get(&summaries->marks, summaries->chains.at[i].mark));
	buf_varint(out, count * CHAIN_NUMBERS);
	for (size_t i = summary->first_chain; i < summary->end_chain; i++) {
		const struct chain *chain = &summaries->chains.at[i];
		int64_t numbers[CHAIN_NUMBERS] = { chain->start,   chain->end,	  chain->covered,
						   chain->longest, chain->slices, chain->boot,
						   chain->run };

		for (size_t n = 0; n < CHAIN_NUMBERS; n++)
			row_put(out, (uint64_t)numbers[n], 8);
	}
}

static void read_chain(struct cursor *c, struct chain *chain)
{
	chain->start = row_time(c);
	chain->end = row_time(c);
	chain->covered = row_duration(c);
	chain->longest = row_duration(c);
	chain->slices = (uint32_t)row_u64(c);
	chain->boot = (uint32_t)row_u64(c);
	chain->run = (uint32_t)row_u64(c);
	c->overrun |= !chain->slices;
}

static void read_summary(struct summaries *summaries, struct cursor *c)
{
	struct summary summary = { .fingerprint = row_u64(c),
				   .first_chain = summaries->chains.len };

	summary.attempt = row_u64(c);
	summary.slices = row_u64(c);
	for (uint32_t count = cursor_count(c); count && !c->overrun; count--)
		vec_add(&summaries->chains, { .mark = row_text(c, &summaries->marks) });
	summary.end_chain = summaries->chains.len;
	row_expect_count(c, (summary.end_chain - summary.first_chain) * CHAIN_NUMBERS);
	for (size_t i = summary.first_chain; i < summary.end_chain; i++)
		read_chain(c, &summaries->chains.at[i]);
	set_find_or_add(&summaries->all, &summary, sizeof(summary.attempt));
}

/* Reads an attempt. If it was not asked for, marks the cursor as overrun and returns any summary.
 */
static struct summary *read_attempt(struct summaries *summaries, struct cursor *c)
{
	uint32_t at = set_find(&summaries->all, &(uint64_t){ row_u64(c) }, sizeof(uint64_t));

	c->overrun |= at == UINT32_MAX;
	return &summaries->all.at[at == UINT32_MAX ? 0 : at];
}

struct error *summaries_measure(struct summaries *summaries, struct client *client,
				struct fleet_days days, bool drops_copies)
{
	scoped(attachments_release) struct attachments attached = { 0 };
	struct buf *attempts = attachments_add(&attached, "_summaries", "attempt UInt64");
	struct cursor c;

	if (!summaries->all.len)
		return NULL;
	vec_each(summary, &summaries->all)
		row_put(attempts, summary->attempt, 8);
	TRY(client_select(
		client, &attached, &c,
		"SELECT attempt, sum(slice_count), sum(sample_count), toUInt8(sum(arrayReduce('max', highs)) >= %u) FROM totals FINAL WHERE " IN_DAYS
		" AND attempt IN _summaries GROUP BY attempt",
		INT32_MAX, days.first, days.last));
	while (cursor_left(&c)) {
		struct summary *summary = read_attempt(summaries, &c);

		summary->slices_in_totals = row_u64(&c);
		summary->samples_in_totals = row_u64(&c);
		summary->overflows = cursor_byte(&c);
	}
	TRY(client_check(client, &c));
	TRY(client_select(client, &attached, &c,
			  "SELECT attempt, sum(samples) FROM sums%s WHERE " IN_DAYS
			  " AND attempt IN _summaries GROUP BY attempt",
			  drops_copies ? " FINAL" : "", days.first, days.last));
	while (cursor_left(&c)) {
		struct summary *summary = read_attempt(summaries, &c);

		summary->samples_in_sums = row_u64(&c);
	}
	return client_check(client, &c);
}

bool summary_is_intact(const struct summary *summary)
{
	return summary->slices_in_totals == summary->slices && !summary->overflows &&
	       summary->samples_in_sums >= summary->samples_in_totals;
}

static struct error *list_commits(struct summaries *summaries, struct client *client)
{
	scoped(attachments_release) struct attachments attached = { 0 };
	struct cursor c;

	buf_put(attachments_add(&attached, "_wanted", "id UInt64"), summaries->wanted.data,
		summaries->wanted.len);
	TRY(client_select(
		client, &attached, &c,
		"SELECT fingerprint, attempt, slice_count, marks, chains FROM summaries WHERE " IN_DAYS
		" AND fingerprint IN _wanted",
		summaries->days.first, summaries->days.last));
	while (cursor_left(&c))
		read_summary(summaries, &c);
	return client_check(client, &c);
}

struct error *summaries_find(struct summaries *summaries, struct client *client)
{
	if (!summaries->wanted.len)
		return NULL;
	struct error *err = list_commits(summaries, client);

	/* An earlier release may have created a wiped node's tables. If the node is down instead,
	 * the next query says so. */
	if (err && client->lacks_table) {
		error_free(err);
		return NULL;
	}
	TRY(err ?: summaries_measure(summaries, client, summaries->days, false));
	vec_each(summary, &summaries->all) {
		if (summary_is_intact(summary))
			intmap_put(&summaries->intact, summary->fingerprint, summary);
	}
	return NULL;
}

const struct summary *summaries_get(const struct summaries *summaries, uint64_t fingerprint)
{
	return intmap_get(&summaries->intact, fingerprint);
}

void summaries_release(struct summaries *summaries)
{
	buf_release(&summaries->wanted);
	set_release(&summaries->all);
	vec_release(&summaries->chains);
	strpool_release(&summaries->marks);
	intmap_release(&summaries->intact);
}
