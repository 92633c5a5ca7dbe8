/* everprof status: shows whether the daemon runs, what it samples and what it costs. */
#include "daemon/config/options.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/output.h"
#include "libcli/say.h"
#include "libdb/format/manifest.h"
#include "pp/format/json.h"
#include "pp/format/table.h"
#include "pp/time/format.h"
#include "utils/cmd/prometheus.h"
#include "utils/commands.h"
#include "utils/common/daemon_client.h"

struct status {
	struct daemon_client client;
	struct buf pairs; /* the daemon's answer, and the database's size */
};

static const struct cli_command command = {
	.name = "everprof status",
	.description =
		"Shows whether the daemon runs, what it samples, what it has lost and what it\n"
		"costs. Exits with 3 if it is not running.",
	.examples = "  sudo everprof status\n  sudo everprof status --format prometheus",
};

static const char *text_of(const struct status *status, const char *name)
{
	return control_value(&status->pairs, name);
}

static uint64_t number(const struct status *status, const char *name)
{
	return strtoull(text_of(status, name), NULL, 10);
}

PRINTF(3) static void add_fact(struct table *table, const char *name, const char *format, ...)
{
	scoped(free_pointer) char *text = FORMATTED(format);

	table_cell(table, STYLE_HEADING, name);
	table_cell(table, STYLE_PLAIN, text);
}

static void add_forecast(const struct status *status, struct table *table)
{
	uint64_t forecast = number(status, "projected_retention_seconds");

	if (!forecast)
		add_fact(table, "retention", "not projected until a slice is stored");
	else if (forecast >= number(status, "keep_seconds"))
		add_fact(table, "retention", "all %s are projected to fit under the cap",
			 show_duration((int64_t)forecast).text);
	else
		add_fact(table, "retention",
			 "%s are projected to fit under the cap, and more as they are rolled up",
			 show_duration((int64_t)forecast).text);
}

static void add_limits(const struct status *status, struct table *table)
{
	const char *reason = text_of(status, "last_limit_reason");
	int64_t since = (int64_t)number(status, "last_limit_time_seconds");
	uint64_t divisor = number(status, "rate_divisor");
	scoped(buf_release) struct buf time = { 0 };

	if (divisor > 1)
		add_fact(table, "TROUBLE", "at a limit: no stacks, and 1/%" PRIu64 " of the rate",
			 divisor);
	else if (number(status, "at_limit"))
		add_fact(table, "TROUBLE", "at a limit: no stacks for now");
	else if (number(status, "shedding"))
		add_fact(table, "TROUBLE",
			 "overloaded: the rings were nearly full, so no stacks for now");
	if (!since)
		return;
	put_time(&time, since - since % SECOND);
	add_fact(table, "limit", "last reached at %s: %s", buf_text(&time), reason);
}

struct runtime_line {
	const char *name, *version;
	uint64_t processes;
	const char *problem; /* may be empty */
};

/* Takes the next line from the value "runtimes", which it changes. */
static bool take_runtime(char **rest, struct runtime_line *out)
{
	char *line = strsep(rest, "\n");

	out->name = strsep(&line, "\t");
	out->version = strsep(&line, "\t");
	out->processes = line ? strtoull(strsep(&line, "\t"), NULL, 10) : 0;
	out->problem = line;
	return line != NULL;
}

static void add_runtimes(const struct status *status, struct table *table)
{
	scoped(free_pointer) char *lines = estrdup(text_of(status, "runtimes"));
	struct runtime_line runtime;

	for (char *rest = lines; take_runtime(&rest, &runtime);)
		add_fact(table, "runtime", "%s %s in %s process%s%s%s", runtime.name,
			 runtime.version, show_count(runtime.processes).text,
			 runtime.processes == 1 ? "" : "es",
			 *runtime.problem ? ", with only native frames: " : "", runtime.problem);
}

static void add_waiting(const struct status *status, struct table *table)
{
	int64_t interval = (int64_t)number(status, "poll_interval_seconds");
	uint64_t hung = number(status, "waiting_hung_processes");

	if (number(status, "waiting"))
		add_fact(table, "waiting", "threads are polled every %s at present",
			 show_duration(interval - interval % MILLISECOND).text);
	else if (*text_of(status, "waiting_problem"))
		add_fact(table, "waiting", "not recorded: %s", text_of(status, "waiting_problem"));
	if (hung)
		add_fact(
			table, "waiting",
			"reading the memory of %s process%s hung, so some waits have no user stack; look for a FUSE or network file system that does not answer, and then reload",
			show_count(hung).text, hung == 1 ? "" : "es");
}

static void add_daemon_facts(const struct status *status, struct table *table)
{
	const char *trouble = text_of(status, "trouble");
	const char *config = text_of(status, "config");
	const char *config_error = text_of(status, "config_error");
	uint64_t cpu_changes = number(status, "cpu_changes");
	int64_t uptime = (int64_t)number(status, "uptime_seconds");
	int64_t cpu = (int64_t)number(status, "cpu_seconds");

	add_fact(table, "state", "running as pid %d for %s", status->client.pid,
		 show_duration(uptime).text);
	add_fact(table, "sampling", "%s", text_of(status, "summary"));
	add_fact(table, "settings", "slices of %s, stacks: %s",
		 show_duration((int64_t)number(status, "slice_seconds")).text,
		 text_of(status, "stacks"));
	add_fact(table, "samples", "%s stored, %s lost to full rings, %s dropped unwritten",
		 show_count(number(status, "samples")).text,
		 show_count(number(status, "lost_ring")).text,
		 show_count(number(status, "lost_store")).text);
	if (number(status, "stacks_tried"))
		add_fact(table, "stacks", "%s", text_of(status, "stacks_summary"));
	add_waiting(status, table);
	add_runtimes(status, table);
	add_limits(status, table);
	add_fact(table, "kernel", "%s mapping records lost, throttled %s times, %s samples skipped",
		 show_count(number(status, "lost_mapping_records")).text,
		 show_count(number(status, "throttled")).text,
		 show_count(number(status, "skipped")).text);
	if (cpu_changes)
		add_fact(table, "hotplug", "CPUs went offline or came online %s time%s",
			 show_count(cpu_changes).text, plural(cpu_changes));
	add_fact(table, "own cost", "%s of CPU (%.2f%% of one), %s of memory",
		 show_duration(cpu).text, 100.0 * (double)cpu / (double)MAX(uptime, 1),
		 show_bytes(number(status, "memory_bytes")).text);
	add_fact(table, "history", "%s so far; keeps %s, in detail for %s",
		 show_duration((int64_t)number(status, "history_seconds")).text,
		 show_duration((int64_t)number(status, "keep_seconds")).text,
		 show_duration((int64_t)number(status, "keep_detail_seconds")).text);
	add_forecast(status, table);
	if (*config)
		add_fact(table, "config", "%s", config);
	if (*config_error)
		add_fact(table, "TROUBLE",
			 "the last reload was refused, and the old settings apply: %s",
			 config_error);
	if (*trouble)
		add_fact(table, "TROUBLE", "samples are being dropped: %s", trouble);
}

static void write_text(const struct status *status, struct page *page)
{
	scoped(table_release) struct table table = { 0 };
	uint64_t size = number(status, "size_bytes");
	uint64_t cap = number(status, "max_size_bytes");

	table_column(&table, "", ALIGN_LEFT);
	table_column(&table, "", ALIGN_LEFT);
	if (status->client.socket >= 0)
		add_daemon_facts(status, &table);
	else
		add_fact(&table, "state", "not running");
	if (status->client.dir >= 0)
		add_fact(&table, "database", "%s, %s of %s (%.0f%%)", status->client.database,
			 show_bytes(size).text, show_bytes(cap).text,
			 100.0 * (double)size / (double)MAX(cap, 1));
	table_render(&table, page);
}

static void put_runtimes(struct json *json, const char *value)
{
	scoped(free_pointer) char *lines = estrdup(value);
	struct runtime_line runtime;

	json_open(json, "runtimes", '[');
	for (char *rest = lines; take_runtime(&rest, &runtime);) {
		json_open(json, NULL, '{');
		json_text(json, "name", runtime.name);
		json_text(json, "version", runtime.version);
		json_count(json, "processes", runtime.processes);
		json_text(json, "problem", *runtime.problem ? runtime.problem : NULL);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_value(struct json *json, const char *name, const char *value)
{
	static const char *const texts[] = { "summary", "version", "cgroup", "stacks", "trouble" };
	scoped(texts_release) struct texts items = { 0 };
	uint64_t count = 0;
	bool is_count = !failed(parse_integer(value, 0, UINT64_MAX, &count));

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		is_count = is_count && !streq(name, texts[i]);
	if (streq(name, "events")) {
		events_split(value, &items);
		json_open(json, name, '[');
		vec_each(item, &items)
			json_text(json, NULL, *item);
		json_close(json, ']');
	} else if (streq(name, "runtimes")) {
		put_runtimes(json, value);
	} else if (!is_count) {
		json_text(json, name, *value ? value : NULL);
	} else if (streq(name, "fallback") || streq(name, "shedding") || streq(name, "paused") ||
		   streq(name, "at_limit") || streq(name, "waiting")) {
		json_flag(json, name, count);
	} else if (text_ends_with(name, "_seconds")) { /* the daemon sends nanoseconds */
		json_real(json, name, (double)count / SECOND);
	} else {
		json_count(json, name, count);
	}
}

static void write_json(const struct status *status, struct page *page)
{
	struct json json = { .out = &page->text };

	json_open(&json, NULL, '{');
	json_flag(&json, "running", status->client.socket >= 0);
	if (status->client.socket >= 0)
		json_count(&json, "pid", (uint64_t)status->client.pid);
	else
		json_text(&json, "pid", NULL);
	json_text(&json, "database", status->client.database);
	for (struct cursor c = cursor_of(&status->pairs); cursor_left(&c);) {
		const char *name = cursor_string(&c);

		put_value(&json, name, cursor_string(&c));
	}
	json_close(&json, '}');
}

static void write_prometheus(const struct status *status, struct page *page)
{
	prometheus_write(status->client.socket >= 0, &status->pairs, &page->text);
	if (status->client.dir >= 0)
		prometheus_write_incidents(status->client.database, &page->text);
}

static const char *const format_names[] = { "text", "json", "prometheus" };
static void (*const format_writers[])(const struct status *,
				      struct page *) = { write_text, write_json, write_prometheus };

static struct error *set_format(void *field, const char *value)
{
	return text_choose("format", value, format_names, ARRAY_LEN(format_names), field);
}

static void add_number(struct status *status, const char *name, uint64_t value)
{
	buf_string(&status->pairs, name);
	buf_printf(&status->pairs, "%" PRIu64 "%c", value, 0);
}

/* Adds the database's size and, if no daemon is running to report it, the size cap. */
static void measure(struct status *status)
{
	scoped(db_manifest_release) struct db_manifest manifest = { 0 };
	int dir = status->client.dir;
	uint64_t size = dir < 0 ? 0 : tree_size(dir, ".");

	add_number(status, "size_bytes", size);
	if (dir < 0 || status->client.socket >= 0)
		return;
	error_free(db_manifest_read(dir, &manifest));
	add_number(status, "max_size_bytes", manifest.limits.max_size ?: db_default_cap(dir, size));
}

static struct error *ask(const char *database, struct status *status)
{
	struct error *err = daemon_client_open(database, &status->client);

	/* A missing or damaged database just means that no daemon is running. */
	if (err && err->errnum != ENOENT && err->kind != ERROR_CORRUPT)
		return err;
	say_error(err);
	if (status->client.socket < 0)
		return NULL;
	return control_call(status->client.socket, "status", NULL, &status->pairs);
}

static void status_release(struct status *status)
{
	daemon_client_close(&status->client);
	buf_release(&status->pairs);
}

struct error *cmd_status(struct invocation *call)
{
	static const struct cli_option options[] = {
		{ "format", 0, "FORMAT", set_format, 0, "text (the default), json or prometheus" },
		{ 0 },
	};
	const struct output_settings output = { .no_pager = true };
	scoped(page_release) struct page page = { .colour = output_has_colour(&output) };
	scoped(status_release) struct status status = { .client = DAEMON_CLIENT_NONE };
	const char *database = NULL;
	size_t format = 0;
	const struct cli_group groups[] = { { "Options", database_option, &database },
					    { "", options, &format },
					    { 0 } };

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	struct error *err = ask(database, &status);

	if (err && format_writers[format] != write_prometheus)
		return err;
	if (err) /* to a monitor, a daemon that does not answer is down */
		fd_close(&status.client.socket);
	measure(&status);
	format_writers[format](&status, &page);
	struct error *unwritten = output_write(&output, &page.text);

	if (err)
		error_free(unwritten);
	else if (!unwritten && status.client.socket < 0)
		call->code = EXIT_NOT_RUNNING;
	return err ?: unwritten;
}
