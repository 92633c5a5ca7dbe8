/* everprof changes: finds incidents and shifts, and the services and functions responsible. */
#include "pp/changes/report.h"
#include "pp/incidents/find.h"
#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

static const struct cli_command command = {
	.name = "everprof changes",
	.description =
		"Finds spikes, rises in load or in waiting, throttling, growing memory and OOM kills,\n"
		"and the moments when the profile shifted. Names the service and function behind\n"
		"each, and what happened then.",
	.examples = "  everprof changes\n  everprof changes --since yesterday --app postgres",
};

#define FIELD(name) offsetof(struct changes_settings, name)

static const struct cli_option options[] = {
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(least),
	  "the smallest change of a share that counts, in points (default 2)" },
	{ "limit", 'n', "N", cli_count, FIELD(limit),
	  "incidents to show, and functions for each shift (default 5; 0 for all)" },
	{ "format", 0, "FORMAT", set_json_or_text, FIELD(is_json), "text or json" },
	{ 0 },
};

struct error *cmd_changes(struct query_options *q)
{
	struct changes_settings settings = { .least = 2, .limit = 5 };
	scoped(shifts_release) struct shifts shifts = { 0 };
	scoped(incidents_release) struct incidents incidents = { 0 };

	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &settings));
	TRY(query_options_overview(q, SHIFTS_MAX_STEPS));
	TRY(shifts_find(&q->profile, &q->symbolizer, settings.least, &shifts));
	TRY(incidents_find(&q->query, INCIDENTS_EXPLAINED, &q->symbolizer, &incidents));
	changes_write(&shifts, &incidents, &settings, &q->page);
	advise_on_samples(shifts.asked, &q->notes);
	advise_on_names(&shifts.profile, &q->notes);
	return NULL;
}
