/* ocount: counts events, and prints them in OProfile's layout. */
#include <math.h>

#include "daemon/proc/procfs.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/common/counting.h"
#include "utils/common/option_parsers.h"
#include "utils/common/output_file.h"
#include "utils/oprofile/classic_events.h"

struct arguments {
	struct counting counting;
	struct texts events;
	bool is_brief;
	const char *output;
	int fd;
};

static const struct cli_command command = {
	.name = "ocount",
	.operands = "[COMMAND [ARGUMENT...]]",
	.description =
		"Counts events for a command, processes, threads or CPUs, in OProfile's layout.",
	.examples = "  ocount -e CPU_CLK_UNHALTED,page-faults ./program\n"
		    "  ocount --system-wide --separate-cpu --time-interval 1000:5",
	.options_come_first = true,
	.is_classic = true,
};

static struct error *append_ids(struct cpu_list *threads, const char *value, bool are_processes)
{
	scoped(texts_release) struct texts words = { 0 };
	uint64_t id;

	text_split(value, &words);
	vec_each(word, &words) {
		scoped(pids_release) struct pids its = { 0 };

		TRY(parse_integer(*word, 1, INT32_MAX, &id));
		pids_of_threads((uint32_t)id, &its);
		if (!its.len)
			return error_remedy(error_failed("there is no process or thread %s", *word),
					    "find it with ps");
		for (size_t i = 0; i < (are_processes ? its.len : 1); i++)
			vec_add(threads, (int)(are_processes ? its.at[i] : id));
	}
	return NULL;
}

static struct error *append_processes(void *field, const char *value)
{
	return append_ids(field, value, true);
}

static struct error *append_threads(void *field, const char *value)
{
	return append_ids(field, value, false);
}

static struct error *set_interval(void *field, const char *value)
{
	struct counting *counting = field;
	scoped(free_pointer) char *length = estrndup(value, strcspn(value, ":"));
	uint64_t milliseconds;

	TRY(parse_integer(length, 10, INT32_MAX, &milliseconds));
	counting->interval = (int64_t)milliseconds * MILLISECOND;
	return strchr(value, ':') ? parse_integer(strchr(value, ':') + 1, 1, INT32_MAX,
						  &counting->max_intervals)
				  : NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "system-wide", 's', NULL, cli_flag, FIELD(counting.all_cpus),
	  "count every CPU, until Ctrl-C" },
	{ "cpu-list", 'C', "LIST", append_cpus, FIELD(counting.cpus), "count these CPUs" },
	{ "process-list", 'p', "PID,...", append_processes, FIELD(counting.threads),
	  "count these processes" },
	{ "thread-list", 'r', "TID,...", append_threads, FIELD(counting.threads),
	  "count these threads" },
	{ "events", 'e', "EVENT,...", append_events, FIELD(events),
	  "each as NAME[:unitmask[:kernel[:user]]]; see ophelp" },
	{ "separate-cpu", 'c', NULL, cli_flag, FIELD(counting.by_cpu), "a row for each CPU" },
	{ "separate-thread", 't', NULL, cli_flag, FIELD(counting.by_thread),
	  "a row for each thread" },
	{ "brief-format", 'b', NULL, cli_flag, FIELD(is_brief), "rows with commas" },
	{ "output-file", 'f', "FILE", cli_text, FIELD(output), "write there" },
	{ "time-interval", 'i', "MS[:N]", set_interval, FIELD(counting),
	  "print the counts of each such stretch, N times" },
	{ "verbose", 'V', NULL, cli_ignore, 0, "has no effect" },
	{ 0 },
};

static void put_heading(const struct arguments *arguments, const struct counts *counts,
			size_t locations, struct buf *out)
{
	const struct counting *counting = &arguments->counting;
	bool is_scaled = false;

	for (size_t i = 0; i < locations * counting->events.len; i++) {
		const struct counter_value *value =
			&counts[i / counting->events.len].values[i % counting->events.len];

		is_scaled |= value->running < value->enabled;
	}
	buf_printf(out, "\nEvents were counted for %.3f seconds.\nEvent counts (%s) for ",
		   (double)(counts->end - counts->start) / SECOND, is_scaled ? "scaled" : "actual");
	buf_printf(out, "%s:\n",
		   counting->all_cpus	   ? "the whole system"
		   : counting->cpus.len	   ? "the chosen CPUs"
		   : counting->threads.len ? "the chosen tasks"
					   : counting->workload.words.at[0]);
	buf_printf(out, "\t%-31s ", "Event");
	if (counting->by_cpu || counting->by_thread)
		buf_printf(out, "%-11s ", counting->by_cpu ? "CPU" : "Task ID");
	buf_printf(out, "%-24s %s\n", "Count", "% time counted");
}

static struct error *report(void *context, const struct counts *counts, size_t locations)
{
	const struct arguments *arguments = context;
	const struct event_list *events = &arguments->counting.events;
	scoped(buf_release) struct buf text = { 0 };

	if (!arguments->is_brief)
		put_heading(arguments, counts, locations, &text);
	for (size_t i = 0; i < locations * events->len; i++) {
		const struct counts *row = &counts[i % locations];
		const struct counter_value *value = &row->values[i / locations];
		const char *name = events->at[i / locations].name;
		int location = MAX(row->location.cpu, row->location.tid);
		double percent = percent_counted(value);
		uint64_t count = (uint64_t)llround(value->estimate);

		if (arguments->is_brief && location >= 0)
			buf_printf(&text, "%d,", location);
		if (arguments->is_brief) {
			buf_printf(&text, "%s,%" PRIu64 ",%.2f\n", name, count, percent);
			continue;
		}
		buf_printf(&text, "\t%-31s ", name);
		if (location >= 0)
			buf_printf(&text, "%-11d ", location);
		buf_printf(&text, "%-24s %.2f\n", show_count(count).text, percent);
	}
	return fd_write_all(arguments->fd, text.data, text.len);
}

static void arguments_release(struct arguments *arguments)
{
	counting_release(&arguments->counting);
	texts_release(&arguments->events);
}

struct error *cmd_ocount(struct invocation *call)
{
	scoped(arguments_release) struct arguments arguments = { .counting.workload = WORKLOAD_INIT,
								 .fd = STDOUT_FILENO };
	const struct cli_group groups[] = { { "Options", options, &arguments }, { 0 } };
	struct counting *counting = &arguments.counting;
	scoped(texts_release) struct texts events = { 0 };

	TRY(cli_parse(&command, groups, call->argc, call->argv, &counting->workload.words));
	TRY(classic_events(&arguments.events, USE_COUNT, false, &events, &call->notes));
	vec_each(event, &events)
		TRY(events_parse_here(*event, &counting->events));
	TRY(output_file_open_in_place(arguments.output, "--output-file", &arguments.fd));
	counting->context = &arguments;
	counting->report = report;
	return counting_run(counting, &call->notes);
}
