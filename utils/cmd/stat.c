/* everprof stat: counts events without sampling, and prints the counts. */
#include <math.h>

#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "pp/format/json.h"
#include "pp/format/table.h"
#include "pp/group/ratio.h"
#include "utils/commands.h"
#include "utils/common/counting.h"
#include "utils/common/option_parsers.h"
#include "utils/common/output_file.h"

struct arguments {
	struct counting counting;
	enum format format;
	const char *output;
	int fd;
	bool has_begun;
	struct texts *notes;
};

/* The count of one event on one CPU or thread, or on all of them together. */
struct figure {
	const struct event *event;
	const struct counts *counts;
	struct counter_value value;
	double percent_counted;
	bool is_known; /* the event got a counter, or never needed one */
	struct ratio ratio;
	double ratio_value; /* negative if there is no ratio */
};

static const struct cli_command command = {
	.name = "everprof stat",
	.operands = "[-- COMMAND [ARGUMENT...]]",
	.description =
		"Counts events without sampling, and stores nothing. With a command and CPUs, it\n"
		"counts the CPUs while the command runs. Exits with the command's status.",
	.examples = "  everprof stat -- make -j4\n"
		    "  everprof stat -e page-faults,mem:counter:w -- ./program\n"
		    "  sudo everprof stat --cgroup system.slice/nginx.service --interval 1s",
	.options_come_first = true,
};

static struct error *add_events(void *field, const char *value)
{
	return events_parse_here(value, field);
}

static struct error *set_separate(void *field, const char *value)
{
	static const char *const choices[] = { "thread", "cpu" };
	struct counting *counting = field;
	size_t found;

	TRY(text_choose("dimension", value, choices, ARRAY_LEN(choices), &found));
	*(found ? &counting->by_cpu : &counting->by_thread) = true;
	return NULL;
}

static struct error *set_interval(void *field, const char *value)
{
	TRY(parse_duration(value, field));
	return *(int64_t *)field < 10 * MILLISECOND
		       ? error_usage("the least is 10ms, not %s", value)
		       : NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "event", 'e', "EVENT", add_events, FIELD(counting.events),
	  "count these; see 'everprof events'. The default is time, switches, faults and the common hardware counters" },
	{ "all-cpus", 'a', NULL, cli_flag, FIELD(counting.all_cpus), "count the whole machine" },
	{ "cpu", 'C', "LIST", append_cpus, FIELD(counting.cpus),
	  "count these CPUs, such as 0,2-5" },
	{ "cgroup", 0, "PATH", cli_text, FIELD(counting.cgroup),
	  "count this cgroup and its children; a command is run there" },
	{ "separate", 0, "KIND", set_separate, FIELD(counting),
	  "a row for each cpu, or each thread of a running process" },
	{ "interval", 'I', "TIME", set_interval, FIELD(counting.interval),
	  "print the counts of each such stretch" },
	{ "format", 0, "FORMAT", set_table_format, FIELD(format),
	  "text (the default), csv or json" },
	{ "output", 'o', "FILE", cli_text, FIELD(output),
	  "write there, apart from the command's own output" },
	{ 0 },
};

static struct figure figure_of(const struct event_list *events, const struct counts *counts,
			       size_t at)
{
	scoped(free_pointer) struct rated *rated = ecalloc(events->len, sizeof(*rated));
	struct counter_value value = counts->values[at];
	struct figure figure = { .event = &events->at[at],
				 .counts = counts,
				 .value = value,
				 .percent_counted = percent_counted(&value),
				 .is_known = value.running || !value.enabled,
				 .ratio_value = -1 };

	for (size_t i = 0; i < events->len; i++)
		rated[i] = (struct rated){ events->at[i].name,
					   events->at[i].unit == UNIT_NANOSECONDS };
	if (figure.is_known && ratio_choose(rated, events->len, at, &figure.ratio))
		figure.ratio_value = ratio_of(&figure.ratio, value.estimate,
					      counts->values[figure.ratio.base].estimate);
	return figure;
}

static void put_count(const struct figure *figure, struct buf *out)
{
	const struct event *event = figure->event;

	if (!figure->is_known)
		buf_puts(out, "(had no counter)");
	else if (event->unit == UNIT_NANOSECONDS)
		buf_printf(out, "%.3f ms", figure->value.estimate / MILLISECOND);
	else if (event->scale > 0)
		buf_printf(out, "%.3f %s", figure->value.estimate * event->scale,
			   event->scaled_unit);
	else
		buf_puts(out, show_count((uint64_t)llround(figure->value.estimate)).text);
}

static void put_remarks(const struct figure *figure, struct buf *out)
{
	int64_t elapsed = figure->counts->end - figure->counts->start;

	if (figure->event->unit == UNIT_NANOSECONDS && elapsed > 0)
		buf_printf(out, "%.2f CPUs", figure->value.estimate / (double)elapsed);
	else if (figure->ratio_value >= 0)
		buf_printf(out, "%s %s", show_ratio(&figure->ratio, figure->ratio_value).text,
			   figure->ratio.meaning);
	if (figure->is_known && figure->percent_counted < 99.5)
		buf_printf(out, "%sscaled up: counted %.0f%% of the time", out->len ? "; " : "",
			   figure->percent_counted);
}

static void put_text(const struct arguments *arguments, const struct figure *figures, size_t count,
		     struct page *page)
{
	const struct counting *counting = &arguments->counting;
	const struct counts *first = figures->counts;
	scoped(table_release) struct table table = { 0 };
	scoped(buf_release) struct buf cell = { 0 };

	if (arguments->has_begun)
		buf_byte(&page->text, '\n');
	if (counting->interval)
		buf_printf(&page->text, "%.3f s to ", (double)first->start / SECOND);
	page_line(page, STYLE_PLAIN, "%.3f s%s%s", (double)first->end / SECOND,
		  counting->interval ? "" : " elapsed",
		  counting->user_only ? "; user code only" : "");
	if (counting->by_cpu || counting->by_thread)
		table_column(&table, counting->by_cpu ? "cpu" : "tid", ALIGN_RIGHT);
	table_column(&table, "count", ALIGN_RIGHT);
	table_column(&table, "event", ALIGN_LEFT);
	table_column(&table, "", ALIGN_LEFT);
	for (const struct figure *figure = figures; figure < figures + count; figure++) {
		scoped(free_pointer) char *location = eformat(
			"%d", MAX(figure->counts->location.cpu, figure->counts->location.tid));

		if (counting->by_cpu || counting->by_thread)
			table_cell(&table, STYLE_PLAIN, location);
		cell.len = 0;
		put_count(figure, &cell);
		table_cell(&table, STYLE_PLAIN, buf_text(&cell));
		table_cell(&table, STYLE_PLAIN, figure->event->name);
		cell.len = 0;
		put_remarks(figure, &cell);
		table_cell(&table, STYLE_PLAIN, buf_text(&cell));
	}
	table_render(&table, page);
}

static const char *const fields[] = { "event", "count",	       "raw_count",    "percent_counted",
				      "unit",  "scaled_count", "ratio",	       "ratio_to",
				      "cpu",   "tid",	       "until_seconds" };

/* Formats one field into `out`, which is left empty for null. Returns true if the field is text
 * rather than a number. */
static bool format_field(const struct event_list *events, const struct figure *figure, size_t field,
			 struct buf *out)
{
	const struct event *event = figure->event;
	const char *unit = event->unit == UNIT_NANOSECONDS ? "ns" : event->scaled_unit;
	const char *texts[ARRAY_LEN(fields)] = {
		[0] = event->name,
		[4] = unit,
		[7] = figure->ratio_value < 0 ? "" : events->at[figure->ratio.base].name
	};
	const double numbers[ARRAY_LEN(fields)] = {
		[1] = figure->is_known ? round(figure->value.estimate) : -1,
		[2] = (double)figure->value.value,
		[3] = figure->percent_counted,
		[5] = event->scale > 0 ? figure->value.estimate * event->scale : -1,
		[6] = figure->ratio_value,
		[8] = figure->counts->location.cpu,
		[9] = figure->counts->location.tid,
		[10] = (double)figure->counts->end / SECOND
	};

	out->len = 0;
	if (texts[field])
		buf_puts(out, texts[field]);
	else if (numbers[field] >= 0 && numbers[field] - floor(numbers[field]) <= 0)
		buf_printf(out, "%.0f", numbers[field]);
	else if (numbers[field] >= 0)
		put_real(out, numbers[field]);
	return texts[field] != NULL;
}

static void put_json(const struct counting *counting, const struct figure *figures, size_t count,
		     struct buf *out)
{
	scoped(buf_release) struct buf value = { 0 };
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_real(&json, "elapsed_seconds",
		  (double)(figures->counts->end - figures->counts->start) / SECOND);
	json_flag(&json, "user_only", counting->user_only);
	json_open(&json, "rows", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(&json, NULL, '{');
		for (size_t field = 0; field < ARRAY_LEN(fields); field++) {
			if (format_field(&counting->events, &figures[i], field, &value) ||
			    !value.len)
				json_text(&json, fields[field],
					  value.len ? buf_text(&value) : NULL);
			else
				json_raw(&json, fields[field], buf_text(&value));
		}
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
	/* With --interval, each JSON object goes on one line. */
	for (size_t i = 0; counting->interval && i + 1 < out->len; i++)
		out->data[i] = out->data[i] == '\n' ? ' ' : out->data[i];
}

static void put_csv(const struct arguments *arguments, const struct figure *figures, size_t count,
		    struct buf *out)
{
	scoped(buf_release) struct buf value = { 0 };

	for (size_t field = 0; !arguments->has_begun && field < ARRAY_LEN(fields); field++)
		buf_printf(out, "%s%c", fields[field], field + 1 < ARRAY_LEN(fields) ? ',' : '\n');
	for (size_t i = 0; i < count * ARRAY_LEN(fields); i++) {
		format_field(&arguments->counting.events, &figures[i / ARRAY_LEN(fields)],
			     i % ARRAY_LEN(fields), &value);
		if (value.len)
			escape_csv(out, buf_text(&value));
		buf_byte(out, (i + 1) % ARRAY_LEN(fields) ? ',' : '\n');
	}
}

static struct error *report(void *context, const struct counts *counts, size_t locations)
{
	struct arguments *arguments = context;
	const struct event_list *events = &arguments->counting.events;
	size_t count = locations * events->len;
	scoped(free_pointer) struct figure *figures = ecalloc(count, sizeof(*figures));
	scoped(page_release) struct page page = { 0 };

	for (size_t i = 0; i < count; i++) {
		figures[i] = figure_of(events, &counts[i / events->len], i % events->len);
		if (!figures[i].is_known)
			texts_add_once(arguments->notes,
				       "%s never got a counter; count fewer events, or for longer",
				       figures[i].event->name);
	}
	if (arguments->format == FORMAT_JSON)
		put_json(&arguments->counting, figures, count, &page.text);
	else if (arguments->format == FORMAT_CSV)
		put_csv(arguments, figures, count, &page.text);
	else
		put_text(arguments, figures, count, &page);
	arguments->has_begun = true;
	return error_wrap(fd_write_all(arguments->fd, page.text.data, page.text.len), "the counts");
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	struct counting *counting = &arguments->counting;
	const struct cli_group groups[] = { { "Options", options, arguments },
					    { "", workload_options, &counting->workload },
					    { 0 } };

	TRY(cli_parse(&command, groups, call->argc, call->argv, &counting->workload.words));
	TRY(output_file_open_in_place(arguments->output, "--output", &arguments->fd));
	counting->context = arguments;
	counting->report = report;
	return counting_run(counting, arguments->notes);
}

struct error *cmd_stat(struct invocation *call)
{
	struct arguments arguments = {
		.counting.workload = WORKLOAD_INIT,
		.fd = STDOUT_FILENO,
		.notes = &call->notes,
	};
	struct error *err = run(&arguments, call);

	counting_release(&arguments.counting);
	call->code = arguments.counting.workload.code;
	return err;
}
