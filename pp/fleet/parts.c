#include "pp/fleet/parts.h"

#include "pp/fleet/server/rowbinary.h"

#define MAX_LOTS_NAMED 200
#define FIGURES "arrayConcat([toUInt64(covered_ns)], tallies, counters)"

static void add_summary(struct parts *parts, uint64_t attempt, int64_t start, uint32_t group)
{
	set_find_or_add(&parts->summaries, (&(struct summary_part){ attempt, group }),
			sizeof(attempt));
	fleet_days_add(&parts->days, fleet_day(start));
}

void parts_add(struct parts *parts, const struct listed_slice *slice, uint32_t group)
{
	fleet_days_add(&parts->days, slice->day);
	if (slice->is_chain)
		add_summary(parts, slice->attempt, slice->start, group);
	else
		vec_add(&parts->slices, { slice, group });
}

size_t parts_beat_end(const struct parts *parts, size_t first, uint64_t *fingerprint)
{
	int64_t beat = parts->slices.at[first].slice->start / FLEET_BEAT;
	size_t end = first;

	*fingerprint = FLEET_BEAT;
	for (; end < parts->slices.len && parts->slices.at[end].slice->start / FLEET_BEAT == beat;
	     end++)
		*fingerprint += attempt_hash(parts->slices.at[end].slice->attempt);
	return end;
}

static bool is_one_group(const struct parts *parts, size_t first, size_t end)
{
	for (size_t i = first + 1; i < end; i++) {
		if (parts->slices.at[i].group != parts->slices.at[first].group)
			return false;
	}
	return true;
}

struct error *parts_use_beats(struct parts *parts, struct client *client)
{
	scoped(summaries_release) struct summaries found = { 0 };
	uint64_t fingerprint;
	size_t kept = 0;

	for (size_t first = 0, end; first < parts->slices.len; first = end) {
		end = parts_beat_end(parts, first, &fingerprint);
		if (end - first > 1 && is_one_group(parts, first, end))
			summaries_want(&found, fingerprint, parts->slices.at[first].slice->start);
	}
	TRY(summaries_find(&found, client));
	for (size_t first = 0, end; first < parts->slices.len; first = end) {
		end = parts_beat_end(parts, first, &fingerprint);
		const struct summary *summary = summaries_get(&found, fingerprint);
		struct slice_part part = parts->slices.at[first];

		if (summary)
			add_summary(parts, summary->attempt, part.slice->start, part.group);
		for (size_t i = first; !summary && i < end; i++)
			parts->slices.at[kept++] = parts->slices.at[i];
	}
	parts->slices.len = kept;
	return NULL;
}

/* Between summaries, slices are few and scattered, so each place that has their samples is
 * named. */
static void name_periods(struct parts *parts)
{
	struct buf *rows =
		attachments_add(&parts->attached, "_periods", "period UInt32, lot UInt16");
	SET(uint64_t) seen = { 0 };

	vec_each(part, &parts->slices) {
		uint64_t both = fleet_period(part->slice->end) | (uint64_t)part->slice->lot << 32;
		size_t known = seen.len;

		if (set_intern(&seen, &both) == known)
			row_put(rows, both, 6);
	}
	set_release(&seen);
	buf_puts(&parts->samples_condition, " AND (period, lot) IN _periods");
}

static void bound_periods(struct parts *parts)
{
	struct buf *sql = &parts->samples_condition;
	SET(uint64_t) lots = { 0 };
	int64_t first = INT64_MAX;
	int64_t last = 0;

	vec_each(part, &parts->slices) {
		first = MIN(first, part->slice->end);
		last = MAX(last, part->slice->end);
		set_intern(&lots, &(uint64_t){ part->slice->lot });
	}
	buf_printf(sql, " AND period >= %u AND period <= %u", fleet_period(first),
		   fleet_period(last));
	for (size_t i = 0; lots.len <= MAX_LOTS_NAMED && i < lots.len; i++)
		buf_printf(sql, "%s%" PRIu64 "%s", i ? "," : " AND lot IN (", lots.at[i],
			   i + 1 == lots.len ? ")" : "");
	set_release(&lots);
}

static void put_groups(const struct parts *parts, struct buf *rows)
{
	vec_each(part, &parts->slices) {
		row_put(rows, part->slice->attempt, 8);
		row_put(rows, part->group, 4);
	}
	vec_each(part, &parts->summaries) {
		row_put(rows, part->attempt, 8);
		row_put(rows, part->group, 4);
	}
}

void parts_prepare(struct parts *parts)
{
	struct attachments *attached = &parts->attached;
	struct buf *rows = NULL;

	attachments_release(attached);
	buf_release(&parts->samples_condition);
	if (parts->has_groups)
		put_groups(parts,
			   attachments_add(attached, "_moments", "attempt UInt64, moment UInt32"));
	vec_each(part, &parts->slices) {
		rows = rows ?: attachments_add(attached, "_attempts", "attempt UInt64");
		row_put(rows, part->slice->attempt, 8);
	}
	rows = NULL;
	vec_each(part, &parts->summaries) {
		rows = rows ?: attachments_add(attached, "_summaries", "attempt UInt64");
		row_put(rows, part->attempt, 8);
	}
	if (parts->slices.len && parts->summaries.len)
		name_periods(parts);
	else if (parts->slices.len)
		bound_periods(parts);
	if (!parts->has_groups)
		buf_puts(&parts->samples_condition, " AND attempt IN _attempts");
}

/* `early` is a condition that applies before copies are dropped, or NULL. */
static void put_table(const struct parts *parts, const char *table, bool drops_copies,
		      const char *early, struct buf *sql)
{
	buf_printf(sql, "%s%s%s%s%s WHERE " IN_DAYS, table, drops_copies ? " FINAL" : "",
		   parts->has_groups ? " ALL INNER JOIN _moments USING attempt" : "",
		   early ? " PREWHERE " : "", early ?: "", parts->days.first, parts->days.last);
}

static void put_counts(const struct parts *parts, bool of_summaries, bool drops_copies,
		       struct buf *sql)
{
	put_table(parts, of_summaries ? "sums" : "samples", drops_copies, NULL, sql);
	if (of_summaries)
		buf_puts(sql, " AND attempt IN _summaries");
	else
		buf_put(sql, parts->samples_condition.data, parts->samples_condition.len);
}

struct weight_sums parts_put_samples(const struct parts *parts, const char *who, const char *code,
				     bool drops_copies, struct buf *sql)
{
	static const char *const ids[] = {
		"event", "app", "context", "image", "function", "place"
	};
	const char *moment = parts->has_groups ? "moment, " : "";
	struct weight_sums plain = { "sum(weight)", HIGH_WEIGHTS };

	if (!parts->slices.len || !parts->summaries.len) {
		put_counts(parts, parts->summaries.len, drops_copies, sql);
		return plain;
	}
	/* Each table is grouped by itself first, which the shards can do. */
	for (int of_summaries = 0; of_summaries < 2; of_summaries++) {
		buf_printf(sql, "%sSELECT %s", of_summaries ? " UNION ALL " : "(", moment);
		for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
			if (streq(ids[i], who) || streq(ids[i], code))
				buf_printf(sql, "%s, ", ids[i]);
			else
				buf_printf(sql, "any(%s) AS %s, ", ids[i], ids[i]);
		}
		buf_printf(sql, "sum(samples) AS samples, %s AS lows, %s AS highs FROM ", plain.low,
			   plain.high);
		put_counts(parts, of_summaries, drops_copies, sql);
		buf_printf(sql, " GROUP BY %s%s, %s", moment, who, code);
	}
	buf_byte(sql, ')');
	return (struct weight_sums){ "sum(lows)", "sum(highs)" };
}

void parts_put_totals(const struct parts *parts, struct buf *sql)
{
	const char *moment = parts->has_groups ? "moment, " : "";

	buf_byte(sql, '(');
	if (parts->slices.len) {
		buf_printf(
			sql,
			"SELECT %s" SETUP_COLUMNS
			", toUInt8(counters[%d] > 0) AS is_watched, max(attempt) AS last_attempt, max(until_ns) AS last_ns, count() AS slice_count, sum(samples) AS sample_count, sumForEach(" FIGURES
			") AS figures, sumForEach(arrayMap(x -> bitShiftRight(x, 32), " FIGURES
			")) AS highs FROM ",
			moment, DB_WATCHED_KNOWN + 1);
		put_table(parts, "slices", true, "attempt IN _attempts", sql);
		buf_printf(sql, " GROUP BY %s" SETUP_COLUMNS ", is_watched%s", moment,
			   parts->summaries.len ? " UNION ALL " : "");
	}
	if (parts->summaries.len) {
		buf_printf(
			sql,
			"SELECT %s" SETUP_COLUMNS
			", is_watched, last_attempt, last_ns, slice_count, sample_count, figures, highs FROM ",
			moment);
		put_table(parts, "totals", true, "attempt IN _summaries", sql);
	}
	buf_byte(sql, ')');
}

void parts_release(struct parts *parts)
{
	vec_release(&parts->slices);
	set_release(&parts->summaries);
	attachments_release(&parts->attached);
	buf_release(&parts->samples_condition);
}
