#include "pp/fleet/push/summarize.h"

#include <errno.h>
#include <sys/random.h>

#include "libbase/text/text.h"
#include "pp/fleet/parts.h"
#include "pp/fleet/server/rowbinary.h"

/* These bound the memory that ClickHouse needs for one batch. It has more hosts if they have few
 * slices, because each batch also has a fixed cost. */
#define FEWEST_HOSTS 200
#define MOST_HOSTS 2500
#define ENOUGH_COMMITS 72000
#define BEATS_AT_ONCE FLEET_PERIOD

/* Summaries that begin on one day, and are made together. */
struct job {
	struct summarizer *summarizer;
	uint16_t day;
	struct slice_list list;
	struct parts parts; /* a part's group is an index into `drafts` */
	VEC(struct summary) drafts;
	struct summaries written; /* the drafts of the latest try, and the chains of all */
};

static void job_release(struct job *job)
{
	slice_list_release(&job->list);
	parts_release(&job->parts);
	vec_release(&job->drafts);
	summaries_release(&job->written);
}

static struct job job_for(struct summarizer *summarizer, int64_t time)
{
	return (struct job){ .summarizer = summarizer,
			     .day = fleet_day(time),
			     .list = { .client = summarizer->client,
				       .first_day = summarizer->facts.first_day,
				       .has_summaries = true },
			     .parts.has_groups = true };
}

/* Writes the rows of the drafts that are left, under new attempts, and measures them. */
static struct error *write_rows(struct job *job, bool drops_copies)
{
	struct client *client = job->summarizer->client;
	scoped(buf_release) struct buf source = { 0 };
	uint64_t first;

	if (getrandom(&first, sizeof(first), 0) != sizeof(first))
		return error_os(errno, "cannot get random bytes");
	first /= 2;
	set_release(&job->written.all);
	vec_each(draft, &job->drafts) {
		draft->attempt = first + (uint64_t)(draft - job->drafts.at);
		set_find_or_add(&job->written.all, draft, sizeof(draft->attempt));
	}
	scoped(free_pointer) char *head = eformat(
		"SELECT toDate(%u), toUInt16(moment %% 65536), toUInt64(%" PRIu64 ") + moment",
		job->day, first);
	struct weight_sums weight =
		parts_put_samples(&job->parts, "context", "function", drops_copies, &source);
	scoped(free_pointer) char *sums = eformat(
		"%s, any(event), any(app), context, any(image), function, any(place), sum(samples), %s FROM %s GROUP BY moment, context, function",
		head, weight.low, buf_text(&source));

	source.len = 0;
	parts_put_totals(&job->parts, &source);
	scoped(free_pointer) char *totals = eformat(
		"%s, " SETUP_COLUMNS
		", is_watched, max(last_attempt), max(last_ns), sum(slice_count), sum(sample_count), sumForEach(figures), sumForEach(highs) FROM %s GROUP BY moment, " SETUP_COLUMNS
		", is_watched",
		head, buf_text(&source));

	TRY(schema_insert_select(client, TABLE_SUMS, &job->parts.attached, sums));
	TRY(schema_insert_select(client, TABLE_TOTALS, &job->parts.attached, totals));
	return summaries_measure(&job->written, client, (struct fleet_days){ job->day, job->day },
				 true);
}

static bool has_surplus(const struct job *job)
{
	vec_each(summary, &job->written.all) {
		if (summary->samples_in_sums > summary->samples_in_totals)
			return true;
	}
	return false;
}

/* Makes the job's summaries, and commits those that have exactly the samples that were pushed. */
static struct error *job_run(struct job *job)
{
	struct summarizer *summarizer = job->summarizer;
	scoped(buf_release) struct buf commits = { 0 };
	uint64_t made = 0;

	if (!job->parts.slices.len && !job->parts.summaries.len)
		return NULL;
	parts_prepare(&job->parts);
	TRY(write_rows(job, false));
	if (has_surplus(job)) /* something between a host and ClickHouse repeated an insert */
		TRY(write_rows(job, true));
	vec_each(summary, &job->written.all) {
		if (!summary_is_intact(summary) ||
		    summary->samples_in_sums != summary->samples_in_totals) {
			texts_add_once(
				summarizer->notes,
				"some times were not summarized, because their samples do not match the hosts' totals; a host's next push sends lost samples again");
			continue;
		}
		row_put(&commits, job->day, 2);
		row_put(&commits, summary->attempt, 2);
		summary_put(&job->written, summary, &commits);
		made++;
	}
	TRY(schema_insert(summarizer->client, TABLE_SUMMARIES, &commits));
	summarizer->made += made;
	return NULL;
}

static void add_to_chains(struct job *job, struct summary *draft, const struct listed_slice *slice)
{
	uint32_t mark =
		strpool_add(&job->written.marks, strpool_get(&job->list.strings, slice->mark));
	struct chain *chain = draft->slices ? &job->written.chains.at[draft->end_chain - 1] : NULL;

	if (!chain || chain->end != slice->start || chain->boot != slice->boot ||
	    chain->run != slice->run || chain->mark || mark)
		chain = vec_add(&job->written.chains, { .start = slice->start,
							.boot = slice->boot,
							.run = slice->run,
							.mark = mark });
	chain->end = slice->end;
	chain->covered = duration_sum(chain->covered, slice->covered);
	chain->longest = MAX(chain->longest, slice->longest);
	chain->slices += slice->slices;
	draft->slices += slice->slices;
	draft->end_chain = job->written.chains.len;
}

static int by_source(const void *left, const void *right)
{
	const struct listed_slice *a = left;
	const struct listed_slice *b = right;

	return COMPARE(a->source, b->source) ?: COMPARE(a->start, b->start) ?: COMPARE(a->first, b->first);
}

/* Summarizes cells that are all of the same hour or day. */
static struct error *summarize_cells(struct summarizer *summarizer, const struct cell *cells,
				     size_t count)
{
	scoped(job_release) struct job job = job_for(summarizer, cells->first_start);

	TRY(slice_list_fill_cells(&job.list, cells, count));
	vec_sort(&job.list.slices, by_source);
	vec_each(slice, &job.list.slices) {
		if (!job.drafts.len || slice->source != slice[-1].source)
			vec_add(&job.drafts,
				{ .fingerprint = slice_list_feed(&job.list, slice->source)->hashes +
						 (uint64_t)cells->length,
				  .first_chain = job.written.chains.len });
		add_to_chains(&job, &job.drafts.at[job.drafts.len - 1], slice);
		parts_add(&job.parts, slice, (uint32_t)job.drafts.len - 1);
	}
	return job_run(&job);
}

/* The commits of all hosts whose slices start in one beat or day. */
struct stretch {
	int64_t start, end;
	uint64_t fingerprint, commits;
	uint16_t last_day;
};

struct stretches {
	struct stretch *at;
	size_t len, cap;
};

/* Returns the condition for the commits of `whole` that start in an hour, day or beat which ends
 * within it. The caller frees the text. */
static char *condition_within(const struct stretch *whole, int64_t length)
{
	return eformat(IN_DAYS " AND since_ns >= %" PRId64 " AND since_ns < %" PRId64,
		       fleet_day(whole->start), whole->last_day, whole->start,
		       whole->end - whole->end % length);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct cell *)left)->first_start,
		       ((const struct cell *)right)->first_start);
}

/* Returns the index after the last cell of the batch that begins at `first`. */
static size_t batch_end(const struct cells *cells, size_t first)
{
	int64_t length = cells->at[first].length;
	uint64_t commits = 0;
	size_t end = first;

	while (end < MIN(cells->len,
			 first + (commits < ENOUGH_COMMITS ? MOST_HOSTS : FEWEST_HOSTS)) &&
	       cells->at[end].first_start / length == cells->at[first].first_start / length)
		commits += cells->at[end++].commits;
	return end;
}

/* Summarizes each host's hours, or its whole day. */
static struct error *summarize_hosts(struct summarizer *summarizer, const struct stretch *day,
				     int64_t length)
{
	scoped(free_pointer) char *condition = condition_within(day, length);
	scoped(summaries_release) struct summaries found = { 0 };
	scoped(vec_free) struct cells cells = { 0 };
	size_t due = 0;

	TRY(cells_list(&cells, summarizer->client, NULL, condition, length));
	vec_each(cell, &cells)
		summaries_want(&found, cell_fingerprint(cell), cell->first_start);
	TRY(summaries_find(&found, summarizer->client));
	vec_each(cell, &cells) {
		if (!summaries_get(&found, cell_fingerprint(cell)))
			cells.at[due++] = *cell;
	}
	cells.len = due;
	vec_sort(&cells, by_start);
	for (size_t first = 0, end; first < due; first = end) {
		end = batch_end(&cells, first);
		TRY(summarize_cells(summarizer, cells.at + first, end - first));
	}
	return NULL;
}

/* Summarizes those beats of a period that have several slices. */
static struct error *summarize_period(struct summarizer *summarizer, const struct stretch *period)
{
	scoped(job_release) struct job job = job_for(summarizer, period->start);
	scoped(parts_release) struct parts due = { 0 };
	struct selection all = { .range = DB_EVERYTHING };
	uint64_t fingerprint;

	all.range.since = period->start;
	all.range.until = period->end;
	job.list.last_day = period->last_day;
	TRY(slice_list_choose_hosts(&job.list, &all, summarizer->notes));
	TRY(slice_list_fill(&job.list, all.range, (struct grain){ 0 }));
	vec_each(slice, &job.list.slices) {
		if (slice->start >= period->start)
			parts_add(&due, slice, 0);
	}
	TRY(parts_use_beats(&due, summarizer->client));
	for (size_t first = 0, end; first < due.slices.len; first = end) {
		end = parts_beat_end(&due, first, &fingerprint);
		if (end - first == 1)
			continue;
		for (size_t i = first; i < end; i++)
			parts_add(&job.parts, due.slices.at[i].slice, (uint32_t)job.drafts.len);
		vec_add(&job.drafts, { .fingerprint = fingerprint, .slices = end - first });
	}
	return job_run(&job);
}

/* Lists the stretches of one length, in order. */
static struct error *list_stretches(struct client *client, const struct stretch *whole,
				    int64_t length, struct stretches *out)
{
	scoped(free_pointer) char *condition = condition_within(whole, FLEET_BEAT);
	struct cursor c;

	TRY(client_select(
		client, NULL, &c,
		"SELECT min(since_ns), sum(" ATTEMPT_HASH
		"), count(), max(day) FROM slices WHERE %s GROUP BY intDiv(since_ns, %" PRId64
		") ORDER BY min(since_ns)",
		condition, length));
	while (cursor_left(&c)) {
		struct stretch *stretch = vec_add(out, { .start = row_time(&c) / length * length });

		stretch->end = MIN(stretch->start + length, whole->end);
		stretch->fingerprint = row_u64(&c) + (uint64_t)length;
		stretch->commits = row_u64(&c);
		stretch->last_day = row_day(&c);
	}
	return client_check(client, &c);
}

/* Whether this is the first time since the last failure that the stretch is seen as it is now. */
static bool is_news(struct summarizer *summarizer, const struct stretch *stretch)
{
	size_t known = summarizer->seen.len;

	return set_intern(&summarizer->seen,
			  &(uint64_t){ stretch->fingerprint + (uint64_t)stretch->end }) == known;
}

/* A beat's summary has the fingerprint of the commits that count. Unless there are repeats, that
 * is the fingerprint of all its commits, and they need not be listed to find that it is there. */
static struct error *summarize_beats(struct summarizer *summarizer, const struct stretch *day)
{
	scoped(summaries_release) struct summaries found = { 0 };
	scoped(vec_free) struct stretches beats = { 0 };

	TRY(list_stretches(summarizer->client, day, FLEET_BEAT, &beats));
	vec_each(beat, &beats)
		summaries_want(&found, beat->fingerprint, beat->start);
	TRY(summaries_find(&found, summarizer->client));
	for (size_t at = 0; at < beats.len;) {
		struct stretch period = { .start = beats.at[at].start, .last_day = day->last_day };
		bool is_due = false;

		for (; at < beats.len &&
		       beats.at[at].start / BEATS_AT_ONCE == period.start / BEATS_AT_ONCE;
		     at++) {
			const struct stretch *beat = &beats.at[at];

			period.end = beat->end;
			period.fingerprint += beat->fingerprint;
			is_due |= beat->commits > 1 && !summaries_get(&found, beat->fingerprint);
		}
		if (is_due && is_news(summarizer, &period))
			TRY(summarize_period(summarizer, &period));
	}
	return NULL;
}

static struct error *run(struct summarizer *summarizer, int64_t until)
{
	scoped(vec_free) struct stretches days = { 0 };
	struct client *client = summarizer->client;
	struct fleet_facts *facts = &summarizer->facts;
	uint64_t identity = facts->identity;

	TRY(schema_read(client, facts));
	if (!summarizer->has_tables || !facts->has_summaries || identity != facts->identity) {
		set_release(&summarizer->seen);
		TRY(schema_ensure_summaries(client, summarizer->cluster, facts));
	}
	struct stretch all = { facts->first_day * DAY, until, .last_day = fleet_day(INT64_MAX) };

	TRY(list_stretches(client, &all, DAY, &days));
	/* The latest times are asked for most, so they go first. */
	for (size_t i = days.len; i--;) {
		if (is_news(summarizer, &days.at[i]))
			TRY(summarize_hosts(summarizer, &days.at[i], HOUR)
			?: summarize_hosts(summarizer, &days.at[i], DAY)
			?: summarize_beats(summarizer, &days.at[i]));
	}
	return NULL;
}

struct error *summarizer_run(struct summarizer *summarizer, int64_t until)
{
	struct error *err = run(summarizer, until);

	summarizer->has_tables = !err;
	return err;
}

void summarizer_release(struct summarizer *summarizer)
{
	set_release(&summarizer->seen);
}
