/* everprof history: lists the runs, gaps, reboots and marks in a database. */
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

static struct error *run(struct query_options *query_options, int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ "format", 0, "FORMAT", set_json_or_text, 0, "text (the default) or json" },
		{ 0 },
	};
	scoped(stretches_release) struct stretches held = { 0 };
	struct selection *selection = &query_options->query.selection;
	bool json = false;
	const struct cli_group groups[] = {
		{ "Options", database_option, &selection->database },
		{ "", options, &json },
		{ "", range_options, query_options },
		{ "", output_options, &query_options->output },
		{ 0 },
	};

	selection->range.run = DB_RUN_ALL;
	TRY(cli_parse(&command, groups, argc, argv, NULL));
	TRY(query_options_resolve(query_options));
	TRY(stretches_load(selection->directory, selection->range, &held));
	if (json)
		history_json(&held, selection->database, &query_options->page.text);
	else
		history_text(&held, selection->database, &query_options->page);
	texts_move(&query_options->notes, &held.damage);
	return NULL;
}

int cmd_history(int argc, char **argv)
{
	struct query_options query_options = QUERY_OPTIONS_INIT;

	return query_options_finish(&query_options, run(&query_options, argc, argv));
}
