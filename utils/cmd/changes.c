/* everprof changes: finds when the profile shifted, and which functions were responsible. */
#include "pp/changes/report.h"
#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

static const struct cli_command command = {
	.name = "everprof changes",
	.description =
		"Finds the moments when the profile shifted, ranks the functions responsible, and\n"
		"names what happened then. Bursts and cycles that recur do not count.",
	.examples = "  everprof changes\n  everprof changes --since yesterday --app postgres",
};

#define FIELD(name) offsetof(struct changes_settings, name)

static const struct cli_option options[] = {
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(least),
	  "the smallest change of a share that counts, in points (default 2)" },
	{ "limit", 'n', "N", cli_count, FIELD(limit),
	  "functions to show for each shift (default 5; 0 for all)" },
	{ "format", 0, "FORMAT", set_json_or_text, FIELD(is_json), "text or json" },
	{ 0 },
};

static struct error *run(struct query_options *query_options, int argc, char **argv)
{
	struct changes_settings settings = { .least = 2, .limit = 5 };
	scoped(shifts_release) struct shifts shifts = { 0 };

	query_options->names_code = query_options->takes_fleet = true;
	TRY(query_options_parse(query_options, &command, options, &settings, argc, argv));
	TRY(query_options_overview(query_options, SHIFTS_MAX_STEPS));
	TRY(shifts_find(&query_options->profile, &query_options->symbolizer, settings.least,
			&shifts));
	changes_write(&shifts, &settings, &query_options->page);
	advise_on_samples(&shifts.profile, &query_options->notes);
	advise_on_names(&shifts.profile, &query_options->notes);
	return NULL;
}

int cmd_changes(int argc, char **argv)
{
	struct query_options query_options = QUERY_OPTIONS_INIT;

	return query_options_finish(&query_options, run(&query_options, argc, argv));
}
