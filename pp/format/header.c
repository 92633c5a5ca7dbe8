#include "pp/format/header.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "libdb/format/truncation.h"
#include "pp/time/format.h"

/* Steal time, iowait and CPU pressure below these percentages are not reported. */
#define NOTABLE_SHARE 2.0
#define NOTABLE_PRESSURE 25.0
#define NOTABLE_CUTS 5.0
/* The kernel accounts CPU time in ticks, which are too coarse for a shorter time than this. */
#define ACCOUNTABLE SECOND
#define LONGEST_COMMAND 80

static double share(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static uint64_t machine_time(const uint64_t *counters)
{
	return counters[DB_BUSY] + counters[DB_IDLE] + counters[DB_IOWAIT] + counters[DB_STEAL];
}

static void describe_source(const struct profile *profile, struct buf *line)
{
	const struct coverage *coverage = &profile->coverage;
	const struct db_setup *setup = &coverage->setup;

	buf_printf(line, "%s on ", profile->query->selection.database);
	if (coverage->hosts > 1)
		buf_printf(line, "%s hosts, ", show_count(coverage->hosts).text);
	else
		buf_printf(line, "%s, ", profile_text(profile, setup->host));
	put_time_range(line, coverage->start, coverage->end);
	vec_each(event, &profile->events) {
		buf_printf(line, ", %s", profile_text(profile, event->name));
		if (event->rate_varies)
			buf_puts(line, " at several rates");
		else if (event->frequency)
			buf_printf(line, " at %s Hz", show_count(event->frequency).text);
		else if (event->period == 1)
			buf_puts(line, " at every occurrence");
		else if (event->period)
			buf_printf(line, " every %s", show_count(event->period).text);
	}
	buf_printf(line, ", %u CPU%s", setup->cpus, plural(setup->cpus));
	if (machine_time(coverage->counters) && setup->run == DB_DAEMON_RUN)
		buf_printf(line, " %.0f%% busy",
			   share(coverage->counters[DB_BUSY], machine_time(coverage->counters)));
}

static void describe_counts(const struct profile *profile, struct buf *line)
{
	const struct coverage *coverage = &profile->coverage;
	uint64_t selected = profile_samples(profile);
	uint64_t all = 0;

	vec_each(event, &profile->events)
		all += event->all.samples;
	buf_printf(line, "%s sample%s", show_count(selected).text, plural(selected));
	if (selected != all)
		buf_printf(line, " %s %s", coverage->partial ? "shown of" : "selected of",
			   show_count(all).text);
	buf_printf(line, ", %s lost", show_count(profile_lost(profile)).text);
	if (coverage->counters[DB_WATCHED_BUSY] >= ACCOUNTABLE && coverage->accounted_ns)
		buf_printf(line, ", %.1f%% of the CPU time that the kernel accounts for",
			   share(coverage->accounted_ns, coverage->counters[DB_WATCHED_BUSY]));
	if (coverage->partial)
		buf_puts(line, coverage->hosts ? "; PARTIAL: ClickHouse has lost rows"
					       : "; PARTIAL: damaged files were left out");
}

/* The reasons for cut stacks matter only if stacks are shown, or if many were cut. */
static void list_stacks(const struct profile *profile, struct texts *facts)
{
	const uint64_t *counters = profile->coverage.counters;
	const struct needs *needs = &profile->query->needs;
	scoped(buf_release) struct buf stacks = { 0 };

	db_stacks_describe(counters, &stacks);
	if (!stacks.len)
		return;
	if ((needs->keys & BY_STACK) || needs->call_sites || counters[DB_CUT_OVERLOAD] ||
	    share(counters[DB_STACKS_WHOLE], db_stacks_tried(counters)) < 100 - NOTABLE_CUTS)
		texts_add(facts, "stacks %s", buf_text(&stacks));
	else if (counters[DB_STACKS_WHOLE] < db_stacks_tried(counters))
		texts_add(facts, "stacks %.*s whole", (int)strcspn(buf_text(&stacks), " "),
			  buf_text(&stacks));
}

static void list_setup(const struct profile *profile, struct texts *facts)
{
	const struct coverage *coverage = &profile->coverage;
	const struct db_setup *setup = &coverage->setup;
	const char *command = profile_text(profile, setup->command);

	if (coverage->several_runs)
		texts_add(facts, "several runs");
	else if (setup->run != DB_DAEMON_RUN)
		texts_add(facts, "run %u of %u: %.*s%s", setup->run, profile->last_run,
			  LONGEST_COMMAND, command, strlen(command) > LONGEST_COMMAND ? "..." : "");
	if (setup->run != DB_DAEMON_RUN && !coverage->several_runs && profile->has_daemon_history)
		texts_add(facts, "--run daemon shows the daemon's history");
	if (setup->cgroup)
		texts_add(facts, "cgroup %s", profile_text(profile, setup->cgroup));
	if (coverage->flags_any & DB_GUESSED_TIMES)
		texts_add(facts, "the date is a guess, since the recording had no wall clock");
}

static void list_extent(const struct profile *profile, struct texts *facts)
{
	const struct coverage *coverage = &profile->coverage;
	struct db_range range = profile->query->selection.range;
	int64_t span = coverage->end - coverage->start;

	list_stacks(profile, facts);
	if (coverage->flags_any & DB_USER_ONLY)
		texts_add(facts, "user code only");
	if (coverage->slices &&
	    ((range.since != INT64_MIN && range.since - coverage->start >= SECOND) ||
	     (range.until != INT64_MAX && coverage->end - range.until >= SECOND)))
		texts_add(facts, "widened to whole slices of up to %s",
			  show_duration(coverage->longest).text);
	if (span - coverage->covered > MAX(span / 100, SECOND))
		texts_add(facts, "sampling was on for %s of these %s",
			  show_duration(coverage->covered).text, show_duration(span).text);
}

static void list_troubles(const struct profile *profile, struct texts *facts)
{
	static const char *const causes[DB_LOSS_COUNT] = {
		[DB_LOST_RING] = "a full ring",
		[DB_LOST_STORE] = "a database that could not be written",
		[DB_LOST_DAMAGE] = "damaged files"
	};
	const struct coverage *coverage = &profile->coverage;
	const uint64_t *counters = coverage->counters;
	double steal = share(counters[DB_STEAL], machine_time(counters));
	double iowait = share(counters[DB_IOWAIT], machine_time(counters));
	double pressure = share(counters[DB_PRESSURE], (uint64_t)coverage->host_time);

	vec_each(event, &profile->events) {
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++) {
			if (event->lost[cause])
				texts_add(facts, "%s lost to %s",
					  show_count(event->lost[cause]).text, causes[cause]);
		}
		if (event->running_ns < event->enabled_ns)
			texts_add(facts, "%s had a counter %.0f%% of the time, %s",
				  profile_text(profile, event->name),
				  share(event->running_ns, event->enabled_ns),
				  event->running_ns ? "and its weights are scaled up"
						    : "so sample fewer events");
		if (event->skipped)
			texts_add(facts, "the kernel itself skipped %s sample%s",
				  show_count(event->skipped).text, plural(event->skipped));
		if (event->throttled)
			texts_add(facts, "the kernel throttled %s %s time%s",
				  profile_text(profile, event->name),
				  show_count(event->throttled).text, plural(event->throttled));
	}
	if (counters[DB_LOST_MAPPING_RECORDS])
		texts_add(facts, "%s mapping records lost, so some samples are [unknown]",
			  show_count(counters[DB_LOST_MAPPING_RECORDS]).text);
	if (counters[DB_CPU_CHANGES])
		texts_add(
			facts,
			"CPUs went offline or came online %s time%s, and may have run unsampled for a moment",
			show_count(counters[DB_CPU_CHANGES]).text,
			plural(counters[DB_CPU_CHANGES]));
	if (counters[DB_SHED_PIDS] + counters[DB_SHED_CONTEXTS])
		texts_add(facts,
			  "too many processes: %s samples have no pid, and %s of those are [other]",
			  show_count(counters[DB_SHED_PIDS] + counters[DB_SHED_CONTEXTS]).text,
			  show_count(counters[DB_SHED_CONTEXTS]).text);
	if (coverage->covered < ACCOUNTABLE)
		return;
	if (steal >= NOTABLE_SHARE)
		texts_add(facts, "the hypervisor stole %.0f%% of the CPU time", steal);
	if (iowait >= NOTABLE_SHARE)
		texts_add(facts, "%.0f%% iowait", iowait);
	if (pressure >= NOTABLE_PRESSURE)
		texts_add(facts, "tasks waited for a CPU %.0f%% of the time", pressure);
	uint64_t unit = power_of_ten(coverage->dropped_from_times);

	if (counters[DB_QUOTA_THROTTLED])
		texts_add(
			facts, "the cgroup's CPU limit held it back for %s%s",
			counters[DB_QUOTA_THROTTLED] > INT64_MAX / unit ? "over " : "",
			show_duration((int64_t)MIN(counters[DB_QUOTA_THROTTLED], INT64_MAX / unit) *
				      (int64_t)unit)
				.text);
}

/* Returns whether there were any. */
static bool add_facts(const struct profile *profile,
		      void (*list)(const struct profile *, struct texts *), struct buf *line)
{
	scoped(texts_release) struct texts facts = { 0 };

	list(profile, &facts);
	vec_each(fact, &facts)
		buf_printf(line, "; %s", *fact);
	return facts.len;
}

/* `gap` stands between the two parts. */
static void put_header(const struct profile *profile, const char *gap, struct page *page)
{
	scoped(buf_release) struct buf line = { 0 };

	if (profile->coverage.slices)
		describe_source(profile, &line);
	else
		buf_puts(&line, profile->query->selection.database);
	add_facts(profile, list_setup, &line);
	page_line(page, STYLE_PLAIN, "%s", buf_text(&line));
	page->text.len--;
	page_put(page, STYLE_PLAIN, gap);
	line.len = 0;
	describe_counts(profile, &line);
	bool has_troubles = add_facts(profile, list_troubles, &line);

	add_facts(profile, list_extent, &line);
	page_line(page, has_troubles ? STYLE_WARM : STYLE_PLAIN, "%s", buf_text(&line));
}

void header_text(const struct profile *profile, struct page *page)
{
	put_header(profile, "\n", page);
}

void header_line(const struct profile *profile, struct page *page)
{
	put_header(profile, "; ", page);
}

static void put_seconds(struct json *json, const char *name, bool known, double ns)
{
	if (known)
		json_real(json, name, ns / SECOND);
	else
		json_text(json, name, NULL);
}

static void put_event(const struct profile *profile, const struct event_total *event,
		      struct json *json)
{
	json_open(json, NULL, '{');
	json_text(json, "event", profile_text(profile, event->name));
	if (!event->rate_varies)
		json_count(json, event->frequency ? "frequency" : "period",
			   event->frequency + event->period);
	json_count(json, "samples", event->selected.samples);
	json_count(json, "total_samples", event->all.samples);
	json_count(json, "lost_ring", event->lost[DB_LOST_RING]);
	json_count(json, "lost_store", event->lost[DB_LOST_STORE]);
	json_count(json, "lost_damage", event->lost[DB_LOST_DAMAGE]);
	json_count(json, "throttled", event->throttled);
	json_count(json, "skipped", event->skipped);
	json_raw(json, "weight", show_weight(event, event->selected.weight, false).text);
	json_real(json, "percent_counted",
		  event->enabled_ns ? share(event->running_ns, event->enabled_ns) : 100);
	json_flag(json, "precise", event->flags & DB_EVENT_EXACT);
	json_close(json, '}');
}

void header_json(const struct profile *profile, struct json *json)
{
	const struct coverage *coverage = &profile->coverage;
	const uint64_t *counters = coverage->counters;
	bool any = coverage->slices > 0;
	double unit = (double)power_of_ten(coverage->dropped_from_times);

	json_count(json, "samples", profile_samples(profile));
	json_count(json, "lost", profile_lost(profile));
	json_text(json, "database", profile->query->selection.database);
	json_text(json, "host",
		  any && coverage->hosts <= 1 ? profile_text(profile, coverage->setup.host) : NULL);
	if (profile->query->selection.source)
		json_count(json, "hosts", coverage->hosts);
	put_seconds(json, "since", any, (double)coverage->start);
	put_seconds(json, "until", any, (double)coverage->end);
	put_seconds(json, "covered_seconds", true, (double)coverage->covered);
	json_flag(json, "partial", coverage->partial);
	json_flag(json, "user_only", coverage->flags_any & DB_USER_ONLY);
	json_count(json, "lost_mapping_records", counters[DB_LOST_MAPPING_RECORDS]);
	json_count(json, "cpu_changes", counters[DB_CPU_CHANGES]);
	json_open(json, "accounting", '{');
	put_seconds(json, "sampled_seconds", counters[DB_WATCHED_KNOWN],
		    unit * (double)coverage->accounted_ns);
	put_seconds(json, "kernel_seconds", counters[DB_WATCHED_KNOWN],
		    unit * (double)counters[DB_WATCHED_BUSY]);
	put_seconds(json, "quota_throttled_seconds", any,
		    unit * (double)counters[DB_QUOTA_THROTTLED]);
	put_seconds(json, "busy_seconds", any, unit * (double)counters[DB_BUSY]);
	put_seconds(json, "idle_seconds", any, unit * (double)counters[DB_IDLE]);
	put_seconds(json, "iowait_seconds", any, unit * (double)counters[DB_IOWAIT]);
	put_seconds(json, "steal_seconds", any, unit * (double)counters[DB_STEAL]);
	put_seconds(json, "pressure_seconds", any, unit * (double)counters[DB_PRESSURE]);
	json_close(json, '}');
	json_open(json, "stacks", '{');
	json_count(json, "whole", counters[DB_STACKS_WHOLE]);
	json_count(json, "kernel_only", counters[DB_STACKS_KERNEL_ONLY]);
	for (enum db_counter cut = DB_FIRST_CUT; cut <= DB_LAST_CUT; cut++)
		json_count(json, db_truncation_of(cut)->field, counters[cut]);
	json_close(json, '}');
	json_open(json, "events", '[');
	vec_each(event, &profile->events)
		put_event(profile, event, json);
	json_close(json, ']');
}
