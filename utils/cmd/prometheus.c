#include "utils/cmd/prometheus.h"

#include "daemon/service/control.h"
#include "libbase/clock.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/incidents/find.h"

struct metric {
	const char *name; /* a counter's name ends in _total */
	const char *pair;
	const char *help;  /* NULL for another series of the previous metric */
	const char *cause; /* the value of the "cause" label, or NULL */
	bool is_text;	   /* the metric is 1 if the text is not empty, else 0 */
};

static const struct metric metrics[] = {
	{ "uptime_seconds", "uptime_seconds", .help = "Time since the daemon started." },
	{ "frequency_hertz", "frequency", .help = "Samples a second on each busy CPU." },
	{ "period_events", "period", .help = "Events from one sample to the next." },
	{ "cpus", "cpus", .help = "CPUs that are sampled." },
	{ "cpu_changes_total", "cpu_changes",
	  .help = "Times that CPUs went offline or came online." },
	{ "samples_total", "samples", .help = "Samples that were stored." },
	{ "lost_samples_total", "lost_ring", .help = "Samples that were lost.", .cause = "ring" },
	{ "lost_samples_total", "lost_store", .cause = "store" },
	{ "skipped_samples_total", "skipped", .help = "Samples that the kernel gave up itself." },
	{ "lost_mapping_records_total", "lost_mapping_records",
	  .help = "Records of mmap, exec and fork that were lost." },
	{ "stacks_total", "stacks_tried", .help = "User stacks that were to be unwound." },
	{ "whole_stacks_total", "stacks_whole",
	  .help = "User stacks that reached their entry point." },
	{ "shed_stacks_total", "stacks_shed",
	  .help = "User stacks that were given up under overload." },
	{ "rate_divisor", "rate_divisor",
	  .help = "By how much the rate is lowered for the limits." },
	{ "throttles_total", "throttled", .help = "Times that the kernel paused an event." },
	{ "cpu_seconds_total", "cpu_seconds", .help = "The daemon's own CPU time." },
	{ "memory_bytes", "memory_bytes", .help = "The daemon's resident memory." },
	{ "database_size_bytes", "size_bytes", .help = "The database's size on disk." },
	{ "database_max_size_bytes", "max_size_bytes", .help = "The cap on that size." },
	{ "database_failing", "trouble", .help = "Whether the last write failed.",
	  .is_text = true },
	{ "history_seconds", "history_seconds", .help = "How far back the database reaches." },
	{ "keep_seconds", "keep_seconds", .help = "The age at which samples are deleted." },
	{ "projected_retention_seconds", "projected_retention_seconds",
	  .help = "The history that is projected to fit under the cap." },
	{ "config_failing", "config_error", .help = "Whether the last reload was refused.",
	  .is_text = true },
};

static void put_heading(struct buf *out, const char *name, const char *help)
{
	buf_printf(out, "# HELP everprof_%s %s\n# TYPE everprof_%s %s\n", name, help, name,
		   text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put_info(struct buf *out, const struct buf *pairs)
{
	static const char *const labels[] = { "version", "events", "stacks", "cgroup" };

	put_heading(out, "info", "What the daemon samples.");
	buf_puts(out, "everprof_info");
	for (size_t i = 0; i < ARRAY_LEN(labels); i++) {
		scoped(buf_release) struct buf value = { 0 };

		escape_terminal(&value,
				control_value(pairs, labels[i])); /* valid UTF-8, on one line */
		buf_printf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
		for (const char *at = buf_text(&value); *at; at++)
			buf_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
		buf_byte(out, '"');
	}
	buf_puts(out, "} 1\n");
}

static void put_metric(struct buf *out, const struct metric *metric, const char *value)
{
	if (metric->help)
		put_heading(out, metric->name, metric->help);
	buf_printf(out, "everprof_%s", metric->name);
	if (metric->cause)
		buf_printf(out, "{cause=\"%s\"}", metric->cause);
	if (metric->is_text)
		buf_printf(out, " %d\n", *value != 0);
	else if (text_ends_with(metric->pair, "_seconds")) /* the daemon sends nanoseconds */
		buf_printf(out, " %.3f\n", strtod(value, NULL) / SECOND);
	else
		buf_printf(out, " %s\n", value);
}

void prometheus_write(bool up, const struct buf *pairs, struct buf *out)
{
	put_heading(out, "up", "Whether the daemon runs and answers.");
	buf_printf(out, "everprof_up %d\n", up);
	if (up)
		put_info(out, pairs);
	for (size_t i = 0; i < ARRAY_LEN(metrics); i++) {
		const char *value = control_value(pairs, metrics[i].pair);

		if (metrics[i].is_text ? up : *value != 0)
			put_metric(out, &metrics[i], value);
	}
}

void prometheus_write_incidents(const char *database, struct buf *out)
{
	struct query query = { .selection = { .database = database,
					      .directory = database,
					      .range = { clock_wall() - HOUR, INT64_MAX,
							 .run = DB_DAEMON_RUN } } };
	scoped(symbolizer_release) struct symbolizer symbolizer = { 0 };
	scoped(incidents_release) struct incidents incidents = { 0 };
	unsigned counts[INCIDENT_KINDS] = { 0 };

	if (failed(incidents_find(&query, INCIDENTS_COUNTED, &symbolizer, &incidents)))
		return;
	vec_each(incident, &incidents.list)
		counts[incident->kind] += !incident->every;
	put_heading(out, "incidents",
		    "Incidents in the last hour, apart from jobs with a schedule.");
	for (enum incident_kind kind = 0; kind < INCIDENT_KINDS; kind++)
		buf_printf(out, "everprof_incidents{kind=\"%s\"} %u\n", incident_kinds[kind],
			   counts[kind]);
}
