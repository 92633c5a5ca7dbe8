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

struct error *cmd_history(struct query_options *q)
{
	static const struct cli_option options[] = {
		{ "format", 0, "FORMAT", set_json_or_text, 0, "text (the default) or json" },
		{ 0 },
	};
	scoped(stretches_release) struct stretches held = { 0 };
	struct selection *selection = &q->query.selection;
	bool json = false;
	const struct cli_group groups[] = {
		{ "Options", database_option, &selection->database },
		{ "", options, &json },
		{ "", range_options, q },
		{ "", frames_option, q },
		{ "", output_options, &q->output },
		{ 0 },
	};

	selection->range.run = DB_RUN_ALL;
	TRY(cli_parse(&command, groups, q->argc, q->argv, NULL));
	TRY(query_options_resolve(q));
	TRY(stretches_load(selection->directory, selection->range, &held));
	if (json)
		history_json(&held, selection->database, &q->page.text);
	else
		history_text(&held, selection->database, &q->page);
	texts_move(&q->notes, &held.damage);
	return NULL;
}
