/* everprof status */
#include "daemon/settings.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libcli/output.h"
#include "libcli/say.h"
#include "pp/format/json.h"
#include "pp/format/table.h"
#include "utils/commands.h"
#include "utils/link.h"

struct status {
	struct link link;
	struct buf pairs; /* the daemon's answer */
	uint64_t size;
};

static const struct cli_command command = {
	.name = "everprof status",
	.description =
		"Shows whether the daemon runs, what it samples, what it has lost and what it\n"
		"costs. Exits with 3 if it is not running.",
	.examples = "  sudo everprof status\n  sudo everprof status --format json",
};

static uint64_t number(const struct status *status, const char *name)
{
	return strtoull(control_value(&status->pairs, name), NULL, 10);
}

PRINTF(3) static void add_fact(struct table *table, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped(free_pointer) char *text = evformat(format, args);
	va_end(args);
	table_cell(table, STYLE_HEADING, name);
	table_cell(table, STYLE_PLAIN, text);
}

static void add_daemon_facts(const struct status *status, struct table *table)
{
	const char *trouble = control_value(&status->pairs, "trouble");
	int64_t uptime = (int64_t)number(status, "uptime_seconds");
	int64_t cpu = (int64_t)number(status, "cpu_seconds");

	add_fact(table, "state", "running as pid %d for %s", status->link.pid,
		 show_duration(uptime).text);
	add_fact(table, "sampling", "%s", control_value(&status->pairs, "summary"));
	add_fact(table, "settings", "slices of %s, stacks: %s",
		 show_duration((int64_t)number(status, "slice_seconds")).text,
		 control_value(&status->pairs, "stacks"));
	add_fact(table, "samples", "%s stored, %s lost to full rings, %s dropped unwritten",
		 show_count(number(status, "samples")).text,
		 show_count(number(status, "lost_ring")).text,
		 show_count(number(status, "lost_store")).text);
	add_fact(table, "kernel", "%s mapping records lost, throttled %s times, %s samples skipped",
		 show_count(number(status, "lost_mapping_records")).text,
		 show_count(number(status, "throttled")).text,
		 show_count(number(status, "skipped")).text);
	add_fact(table, "own cost", "%s of CPU (%.2f%% of one), %s of memory",
		 show_duration(cpu).text, 100.0 * (double)cpu / (double)MAX(uptime, 1),
		 show_bytes(number(status, "memory_bytes")).text);
	add_fact(table, "history", "%s so far; keeps %s, in detail for %s, within %s",
		 show_duration((int64_t)number(status, "history_seconds")).text,
		 show_duration((int64_t)number(status, "keep_seconds")).text,
		 show_duration((int64_t)number(status, "keep_detail_seconds")).text,
		 show_bytes(number(status, "max_size_bytes")).text);
	if (*trouble)
		add_fact(table, "TROUBLE", "samples are being dropped: %s", trouble);
}

static void write_text(const struct status *status, struct page *page)
{
	scoped(table_release) struct table table = { 0 };

	table_column(&table, "", ALIGN_LEFT);
	table_column(&table, "", ALIGN_LEFT);
	if (status->link.socket >= 0)
		add_daemon_facts(status, &table);
	else
		add_fact(&table, "state", "not running");
	if (status->link.dir >= 0)
		add_fact(&table, "database", "%s, %s", status->link.database,
			 show_bytes(status->size).text);
	table_render(&table, page);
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
		text_split(value, &items);
		json_open(json, name, '[');
		vec_each(item, &items)
			json_text(json, NULL, *item);
		json_close(json, ']');
	} else if (!is_count) {
		json_text(json, name, *value ? value : NULL);
	} else if (streq(name, "fallback")) {
		json_flag(json, name, count);
	} else if (text_ends_with(name, "_seconds")) { /* the daemon gives nanoseconds */
		json_real(json, name, (double)count / SECOND);
	} else {
		json_count(json, name, count);
	}
}

static void write_json(const struct status *status, struct page *page)
{
	struct json json = { .out = &page->text };

	json_open(&json, NULL, '{');
	json_flag(&json, "running", status->link.socket >= 0);
	if (status->link.socket >= 0)
		json_count(&json, "pid", (uint64_t)status->link.pid);
	else
		json_text(&json, "pid", NULL);
	json_text(&json, "database", status->link.database);
	json_count(&json, "size_bytes", status->size);
	for (struct cursor c = cursor_of(&status->pairs); cursor_left(&c);) {
		const char *name = cursor_string(&c);

		put_value(&json, name, cursor_string(&c));
	}
	json_close(&json, '}');
}

static const char *const format_names[] = { "text", "json" };
static void (*const format_writers[])(const struct status *, struct page *) = { write_text,
										write_json };

static struct error *set_format(void *field, const char *value)
{
	return text_choose("format", value, format_names, ARRAY_LEN(format_names), field);
}

static struct error *show(int argc, char **argv, struct status *status)
{
	static const struct cli_option options[] = {
		{ "format", 0, "FORMAT", set_format, 0, "text (the default) or json" },
		{ 0 },
	};
	const struct output_settings output = { .no_pager = true };
	scoped(page_release) struct page page = { .colour = output_has_colour(&output) };
	const char *database = NULL;
	size_t format = 0;
	const struct cli_group groups[] = { { "Options", database_option, &database },
					    { "", options, &format },
					    { 0 } };

	TRY(cli_parse(&command, groups, argc, argv, NULL));
	struct error *err = link_open(database, &status->link);

	/* Where there is no database, no daemon runs. */
	if (err && err->errnum != ENOENT && err->kind != ERROR_CORRUPT)
		return err;
	say_error(err);
	if (status->link.socket >= 0)
		TRY(control_call(status->link.socket, "status", NULL, &status->pairs));
	if (status->link.dir >= 0)
		status->size = tree_size(status->link.dir, ".");
	format_writers[format](status, &page);
	return output_write(&output, &page.text);
}

int cmd_status(int argc, char **argv)
{
	struct status status = { .link = LINK_NONE };
	int code = say_error(show(argc, argv, &status));

	if (!code && status.link.socket < 0)
		code = EXIT_NOT_RUNNING;
	link_close(&status.link);
	buf_release(&status.pairs);
	return code;
}
