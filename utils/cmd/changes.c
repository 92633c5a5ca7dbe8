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

struct error *cmd_changes(struct query_options *q)
{
	struct changes_settings settings = { .least = 2, .limit = 5 };
	scoped(shifts_release) struct shifts shifts = { 0 };

	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &settings));
	TRY(query_options_overview(q, SHIFTS_MAX_STEPS));
	TRY(shifts_find(&q->profile, &q->symbolizer, settings.least, &shifts));
	changes_write(&shifts, &settings, &q->page);
	advise_on_samples(&shifts.profile, &q->notes);
	advise_on_names(&shifts.profile, &q->notes);
	return NULL;
}
