/* everprof history */
#include "pp/history/history.h"

#include "daemon/config/options.h"
#include "libbase/clock.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

static const struct cli_command command = {
	.name = "everprof history",
	.description =
		"Lists what a database covers: its runs and stretches of sampling with their\n"
		"resolution, and the gaps, reboots and marks between them.",
	.examples = "  everprof history\n  everprof history --since yesterday --format json",
};

static struct error *run(struct reading *reading, int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ "format", 0, "FORMAT", set_json_or_text, 0, "text (the default) or json" },
		{ 0 },
	};
	scoped(timeline_release) struct timeline timeline = { 0 };
	struct selection *selection = &reading->query.selection;
	bool json = false;
	const struct cli_group groups[] = {
		{ "Options", database_option, &selection->database },
		{ "", options, &json },
		{ "", range_options, reading },
		{ "", output_options, &reading->output },
		{ 0 },
	};

	selection->range.run = DB_RUN_ALL;
	TRY(cli_parse(&command, groups, argc, argv, NULL));
	TRY(reading_settle(reading));
	TRY(timeline_load(selection->directory, selection->range, &timeline));
	if (json)
		history_json(&timeline, selection->database, &reading->page.text);
	else
		history_text(&timeline, selection->database, &reading->page);
	texts_move(&reading->profile.notes, &timeline.damage);
	return NULL;
}

int cmd_history(int argc, char **argv)
{
	struct reading reading = READING_INIT;

	return reading_finish(&reading, run(&reading, argc, argv));
}
