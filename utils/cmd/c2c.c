/* everprof c2c: ranks the cache lines that CPUs contend for. */
#include "pp/contention/report.h"
#include "pp/query/advice.h"
#include "pp/query/scan_timeline.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

#define LINES_IN_TEXT 20
#define NOT_GIVEN UINT64_MAX
#define HOW_TO_GET_THEM \
	"collect with '--memory', which works on any machine; or import the file of 'perf c2c record'"

struct arguments {
	bool is_json;
	uint64_t limit;
};

static const struct cli_command command = {
	.name = "everprof c2c",
	.description =
		"Ranks the cache lines that CPUs take from one another, names the variables in\n"
		"them, and tells true sharing from false. It needs a collection with --memory,\n"
		"or an import of loads and stores.",
	.examples = "  everprof record --memory -- ./program && everprof c2c\n"
		    "  everprof import perf.data && everprof c2c --limit 5",
};

static const struct cli_option options[] = {
	{ "format", 0, "FORMAT", set_json_or_text, offsetof(struct arguments, is_json),
	  "text or json" },
	{ "limit", 'n', "N", cli_count, offsetof(struct arguments, limit),
	  "show at most N cache lines; 0 shows all (default 20, and all for json)" },
	{ 0 },
};

struct error *cmd_c2c(struct query_options *q)
{
	scoped(contention_release) struct contention contention = { 0 };
	struct arguments arguments = { .limit = NOT_GIVEN };
	const struct profile *profile = &q->profile;

	q->names_code = true;
	/* Estimating accesses needs each function's start address. */
	q->query.splits_unnamed = true;
	TRY(query_options_parse(q, &command, options, &arguments));
	TRY(query_options_need_native(q, "c2c"));
	TRY(query_options_run_timeline(q, CONTENTION_KEYS));
	struct error *err = timeline_check_held(q->timeline);

	if (err)
		return error_remedy(error_prefix(err, "no memory samples"), HOW_TO_GET_THEM);
	contention_find(profile, q->timeline, &q->symbolizer,
			arguments.limit != NOT_GIVEN ? arguments.limit
			: arguments.is_json	     ? 0
						     : LINES_IN_TEXT,
			&contention);
	bool has_any = contention.is_estimate ||
		       contention.totals.of[LOADS] + contention.totals.of[STORES];

	if (arguments.is_json)
		contention_json(&contention.profile, &contention, &q->page.text);
	else if (has_any)
		contention_text(&contention.profile, &contention, &q->page);
	if (!profile_samples(profile))
		advise_on_samples(profile, &q->notes);
	else if (!has_any)
		texts_add(&q->notes, "there are no memory samples here: " HOW_TO_GET_THEM);
	return NULL;
}
