#include "daemon/health.h"

#include "daemon/governor.h"
#include "libbase/clock.h"
#include "libbase/text.h"
#include "libdb/cuts.h"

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

static void list_events(const struct scope *scope, const char *separator, struct buf *out)
{
	for (size_t i = 0; i < scope->sampler.event_count; i++)
		buf_printf(out, "%s%s", i ? separator : "", scope->event_names[i]);
}

char *health_summary(const struct collector_status *status)
{
	const struct scope *scope = status->scope;
	struct rate rate = scope->settings.rate;
	struct buf text = { 0 };

	list_events(scope, " and ", &text);
	if (rate.frequency)
		buf_printf(&text, " at %s Hz", show_count(rate.frequency).text);
	else
		buf_printf(&text, " every %s events", show_count(rate.period).text);
	buf_printf(&text, " on %zu CPU%s", status->cpus, plural(status->cpus));
	if (scope->cgroup_path)
		buf_printf(&text, " in cgroup %s", scope->cgroup_path);
	if (scope->flags & DB_NO_COUNTERS)
		buf_puts(&text,
			 " (fell back from cycles: no hardware counter delivers samples here)");
	return buf_text(&text);
}

void health_report(struct collector *collector, const struct health *health, struct buf *pairs)
{
	struct collector_status status = collector_status(collector);
	const struct settings *settings = &status.scope->settings;
	scoped(free_pointer) char *summary = health_summary(&status);
	scoped(buf_release) struct buf events = { 0 };

	scoped(buf_release) struct buf stacks = { 0 };
	struct usage usage = usage_now();

	list_events(status.scope, ",", &events);
	put_text(pairs, "summary", summary);
	put_text(pairs, "version", PACKAGE_VERSION);
	put_number(pairs, "uptime_seconds", (uint64_t)(clock_monotonic() - health->started));
	put_text(pairs, "events", buf_text(&events));
	put_number(pairs, "fallback", (status.scope->flags & DB_NO_COUNTERS) != 0);
	put_number(pairs, settings->rate.frequency ? "frequency" : "period",
		   settings->rate.frequency + settings->rate.period);
	put_number(pairs, "cpus", status.cpus);
	put_number(pairs, "cpu_changes", status.cpu_changes);
	put_text(pairs, "cgroup", status.scope->cgroup_path);
	put_text(pairs, "stacks", stacks_names[settings->stacks]);
	db_stacks_describe(status.counters, &stacks);
	put_text(pairs, "stacks_summary", buf_text(&stacks));
	put_number(pairs, "stacks_tried", db_stacks_tried(status.counters));
	put_number(pairs, "stacks_whole", status.counters[DB_STACKS_WHOLE]);
	put_number(pairs, "stacks_shed", status.counters[DB_CUT_OVERLOAD]);
	put_number(pairs, "shedding", status.is_shedding);
	put_number(pairs, "rate_divisor", status.divisor);
	put_number(pairs, "slice_seconds", (uint64_t)settings->slice);
	put_number(pairs, "samples", status.keeper.stored);
	put_number(pairs, "lost", status.lost + status.keeper.dropped);
	put_number(pairs, "lost_ring", status.lost);
	put_number(pairs, "lost_store", status.keeper.dropped);
	put_number(pairs, "lost_mapping_records", status.lost_mapping_records);
	put_number(pairs, "throttled", status.throttled);
	put_number(pairs, "skipped", status.skipped);
	put_number(pairs, "cpu_seconds", (uint64_t)usage.cpu);
	put_number(pairs, "memory_bytes", usage.memory);
	put_number(pairs, "max_memory_bytes", settings->max_memory);
	put_number(pairs, "max_size_bytes", status.keeper.limits.max_size);
	put_number(pairs, "keep_seconds", (uint64_t)status.keeper.limits.keep);
	put_number(pairs, "keep_detail_seconds", (uint64_t)status.keeper.limits.keep_detail);
	put_number(pairs, "history_seconds", (uint64_t)MAX(status.keeper.history, 0));
	if (status.keeper.outlook)
		put_number(pairs, "projected_retention_seconds", (uint64_t)status.keeper.outlook);
	else
		put_text(pairs, "projected_retention_seconds", NULL);
	put_text(pairs, "config", health->config);
	put_text(pairs, "config_error", health->config_error);
	put_number(pairs, "reloads", health->reloads);
	put_text(pairs, "trouble", status.keeper.trouble);
}
