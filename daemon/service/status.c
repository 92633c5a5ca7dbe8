#include "daemon/service/status.h"

#include "daemon/collect/throttle.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "libdb/format/truncation.h"

static void put_text(struct buf *pairs, const char *name, const char *value)
{
	buf_string(pairs, name);
	buf_string(pairs, value ? value : "");
}

static void put_number(struct buf *pairs, const char *name, uint64_t value)
{
	scoped(free_pointer) char *text = eformat("%" PRIu64, value);

	put_text(pairs, name, text);
}

static bool has_same_rate(const struct event *a, const struct event *b)
{
	return a->rate.frequency == b->rate.frequency && a->rate.period == b->rate.period;
}

char *status_summary(const struct collector_status *status)
{
	const struct target *target = status->target;
	const struct event *end = target->sampler.events + target->sampler.event_count;
	struct buf text = { 0 };

	for (const struct event *event = target->sampler.events; event < end; event++) {
		buf_printf(&text, "%s%s",
			   !text.len	     ? ""
			   : event + 1 < end ? ", "
					     : " and ",
			   event->name);
		if (event + 1 < end && has_same_rate(event, event + 1))
			continue;
		if (event->rate.frequency)
			buf_printf(&text, " at %s Hz", show_count(event->rate.frequency).text);
		else if (event->rate.period == 1)
			buf_puts(&text, " at every occurrence");
		else
			buf_printf(&text, " every %s events", show_count(event->rate.period).text);
	}
	buf_printf(&text, " on %zu CPU%s", status->cpus, plural(status->cpus));
	if (target->cgroup_path)
		buf_printf(&text, " in cgroup %s", target->cgroup_path);
	if (status->is_paused)
		buf_puts(&text, ", paused");
	return buf_text(&text);
}

/* A line for each, with tabs between its name, version, processes and problem. */
static void put_runtimes(struct buf *pairs, const struct collector *collector)
{
	scoped(buf_release) struct buf lines = { 0 };
	struct runtime_statuses runtimes = { 0 };

	collector_list_runtimes(collector, &runtimes);
	vec_each(runtime, &runtimes)
		buf_printf(&lines, "%s\t%s\t%zu\t%s\n", runtime->name, runtime->version,
			   runtime->processes, runtime->problem ?: "");
	put_text(pairs, "runtimes", buf_text(&lines));
	vec_release(&runtimes);
}

void status_report(struct collector *collector, const struct daemon_status *daemon_status,
		   struct buf *pairs)
{
	struct collector_status status = collector_status(collector);
	const struct settings *settings = &status.target->settings;
	const struct sampler_config *sampler = &status.target->sampler;
	struct rate rate = sampler->events->rate;
	scoped(free_pointer) char *summary = status_summary(&status);
	scoped(buf_release) struct buf events = { 0 };

	scoped(buf_release) struct buf stacks = { 0 };
	struct usage usage = usage_now();

	for (size_t i = 0; i < sampler->event_count; i++)
		buf_printf(&events, "%s%s", i ? "," : "", sampler->events[i].name);
	put_text(pairs, "summary", summary);
	put_text(pairs, "version", PACKAGE_VERSION);
	put_number(pairs, "uptime_seconds", (uint64_t)(clock_monotonic() - daemon_status->started));
	put_text(pairs, "events", buf_text(&events));
	put_number(pairs, "fallback", false);
	put_number(pairs, rate.frequency ? "frequency" : "period", rate.frequency + rate.period);
	put_number(pairs, "cpus", status.cpus);
	put_number(pairs, "cpu_changes", status.cpu_changes);
	put_text(pairs, "cgroup", status.target->cgroup_path);
	put_text(pairs, "stacks", stacks_names[settings->stacks]);
	db_stacks_describe(status.counters, &stacks);
	put_text(pairs, "stacks_summary", buf_text(&stacks));
	put_number(pairs, "stacks_tried", db_stacks_tried(status.counters));
	put_number(pairs, "stacks_whole", status.counters[DB_STACKS_WHOLE]);
	put_number(pairs, "stacks_shed", status.counters[DB_CUT_OVERLOAD]);
	put_runtimes(pairs, collector);
	put_number(pairs, "waiting", status.polls_waits);
	put_text(pairs, "waiting_problem", status.waiting_problem);
	put_number(pairs, "poll_interval_seconds", (uint64_t)status.poll_interval);
	put_number(pairs, "waiting_hung_processes", status.hung_processes);
	put_number(pairs, "paused", status.is_paused);
	put_number(pairs, "shedding", status.is_shedding);
	put_number(pairs, "at_limit", status.is_throttled);
	if (status.last_limit.time)
		put_number(pairs, "last_limit_time_seconds", (uint64_t)status.last_limit.time);
	else
		put_text(pairs, "last_limit_time_seconds", NULL);
	put_text(pairs, "last_limit_reason", status.last_limit.reason);
	put_number(pairs, "housekeeping_cpu_seconds", (uint64_t)usage.housekeeping);
	put_number(pairs, "rate_divisor", status.divisor);
	put_number(pairs, "slice_seconds", (uint64_t)settings->slice);
	put_number(pairs, "samples", status.writer_thread.stored);
	put_number(pairs, "lost", status.lost + status.writer_thread.dropped);
	put_number(pairs, "lost_ring", status.lost);
	put_number(pairs, "lost_store", status.writer_thread.dropped);
	put_number(pairs, "lost_mapping_records", status.lost_mapping_records);
	put_number(pairs, "throttled", status.throttled);
	put_number(pairs, "skipped", status.skipped);
	put_number(pairs, "cpu_seconds", (uint64_t)usage.cpu);
	put_number(pairs, "memory_bytes", usage.memory);
	put_number(pairs, "max_memory_bytes", settings->max_memory);
	put_number(pairs, "max_size_bytes", status.writer_thread.limits.max_size);
	put_number(pairs, "keep_seconds", (uint64_t)status.writer_thread.limits.keep);
	put_number(pairs, "keep_detail_seconds", (uint64_t)status.writer_thread.limits.keep_detail);
	put_number(pairs, "history_seconds", (uint64_t)MAX(status.writer_thread.history, 0));
	if (status.writer_thread.forecast)
		put_number(pairs, "projected_retention_seconds",
			   (uint64_t)status.writer_thread.forecast);
	else
		put_text(pairs, "projected_retention_seconds", NULL);
	put_text(pairs, "config", daemon_status->config);
	put_text(pairs, "config_error", daemon_status->config_error);
	put_number(pairs, "reloads", daemon_status->reloads);
	put_text(pairs, "trouble", status.writer_thread.trouble);
}
