/* everprof report */
#include "pp/report.h"

#include "libbase/clock.h"
#include "libbase/text.h"
#include "utils/commands.h"
#include "utils/reading.h"

struct arguments {
	struct report_settings settings;
	int64_t step;
};

static const struct cli_command command = {
	.name = "everprof report",
	.description =
		"Shows what used the CPU, hottest first. It reads " LOCAL_DATABASE " if that is\n"
		"yours, and else the daemon's database.",
	.examples = "  everprof report                                    by image\n"
		    "  everprof report --by image,app,symbol --limit 30\n"
		    "  everprof report --image 'libc.so*' --by symbol --details\n"
		    "  everprof report --by line --app nginx --format json",
};

static struct error *add_keys(void *field, const char *value)
{
	return keys_parse(value, field);
}

static struct error *set_format(void *field, const char *value)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"
	};
	size_t found;

	TRY(text_choose("format", value, names, ARRAY_LEN(names), &found));
	*(enum format *)field = (enum format)found;
	return NULL;
}

static struct error *set_step(void *field, const char *value)
{
	TRY(parse_duration(value, field));
	return *(int64_t *)field < MILLISECOND ? error_usage("a step lasts 1ms or more") : NULL;
}

#define FIELD(name) offsetof(struct arguments, settings.name)

static const struct cli_option options[] = {
	{ "by", 0, "KEY,...", add_keys, FIELD(keys),
	  "group by these, of " KEY_NAMES " (default image)" },
	{ "details", 0, NULL, cli_flag, FIELD(details),
	  "list each row's addresses with their file and line" },
	{ "inline", 0, NULL, cli_flag, FIELD(inlines),
	  "charge samples to inlined functions, and show what each was inlined into" },
	{ "step", 0, "TIME", set_step, offsetof(struct arguments, step),
	  "the width of a row by time (default 1m)" },
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(threshold),
	  "leave out rows below this share" },
	{ "limit", 'n', "N", cli_count, FIELD(limit), "show only the N hottest rows" },
	{ "format", 0, "FORMAT", set_format, FIELD(format), "text (the default), csv or json" },
	{ "full-paths", 0, NULL, cli_flag, FIELD(full_paths),
	  "never shorten paths, cgroups, long C++ names or lists of aliases" },
	{ 0 },
};

static struct error *run(struct reading *reading, int argc, char **argv)
{
	struct arguments arguments = { 0 };
	struct report_settings *settings = &arguments.settings;

	reading->names_code = true;
	TRY(reading_parse(reading, &command, options, &arguments, argc, argv));
	if (!settings->keys.len)
		TRY(keys_parse(arguments.step				? "time"
			       : settings->details || settings->inlines ? "image,symbol"
									: "image",
			       &settings->keys));
	if (arguments.step && keys_find(&settings->keys, "time") < 0)
		return error_remedy(error_usage("--step goes with the key 'time'"),
				    "add time to --by");
	if (settings->inlines)
		TRY(keys_parse("symbol", &settings->keys));
	keys_add_remarks(&settings->keys, settings->inlines);
	reading->query.step = arguments.step ? arguments.step : MINUTE;
	TRY(reading_load(reading, report_needs(settings)));
	report_write(&reading->profile, settings, &reading->page);
	return NULL;
}

int cmd_report(int argc, char **argv)
{
	struct reading reading = READING_INIT;

	return reading_finish(&reading, run(&reading, argc, argv));
}
