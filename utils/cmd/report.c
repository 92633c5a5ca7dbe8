/* everprof report: shows what used the CPU, as a table or a call tree. */
#include "pp/report/report.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

struct arguments {
	struct report_settings settings;
	int64_t step;
	bool callers, callees, total;
};

#define TREE_THRESHOLD 0.5

static const struct cli_command command = {
	.name = "everprof report",
	.description =
		"Shows what used the CPU, hottest first. It reads " LOCAL_DATABASE " if that is\n"
		"yours, and else the daemon's database.",
	.examples = "  everprof report                                    by image\n"
		    "  everprof report --by image,app,symbol --limit 30\n"
		    "  everprof report --image 'libc.so*' --by symbol --details\n"
		    "  everprof report --symbol memcpy --callers\n"
		    "  everprof report --by line --app nginx --format json",
};

static struct error *add_keys(void *field, const char *value)
{
	struct report_settings *settings = field;

	settings->lists_events |= strcasestr(value, "event") != NULL;
	return keys_parse(value, &settings->keys);
}

#define FIELD(name) offsetof(struct arguments, settings.name)

static const struct cli_option options[] = {
	{ "by", 0, "KEY,...", add_keys, offsetof(struct arguments, settings),
	  "group by these, of " KEY_NAMES " (default image)" },
	{ "details", 0, NULL, cli_flag, FIELD(details),
	  "list each row's addresses with their file and line" },
	{ "inline", 0, NULL, cli_flag, FIELD(inlines),
	  "charge samples to inlined functions, and show what each was inlined into" },
	{ "callers", 0, NULL, cli_flag, offsetof(struct arguments, callers),
	  "show who called each hot function, or the one in focus, as a tree" },
	{ "callees", 0, NULL, cli_flag, offsetof(struct arguments, callees),
	  "show what was called, from the entry points or the function in focus, as a tree" },
	{ "total", 0, NULL, cli_flag, offsetof(struct arguments, total),
	  "sort by each function's total with its callees" },
	{ "focus", 0, "GLOB", cli_append, FIELD(stacks.focus),
	  "only stacks that pass through these functions; with the three above, --symbol means this" },
	{ "hide", 0, "GLOB", cli_append, FIELD(stacks.hide),
	  "leave these functions out of stacks, and charge their callers" },
	{ "depth", 0, "N", cli_count, FIELD(depth), "show only N levels of a tree" },
	{ "step", 0, "TIME", set_span, offsetof(struct arguments, step),
	  "the width of a row by time (default 1m)" },
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(threshold),
	  "leave out rows below this share (default 0, and 0.5 in a tree)" },
	{ "limit", 'n', "N", cli_count, FIELD(limit), "show only the N hottest rows" },
	{ "format", 0, "FORMAT", set_table_format, FIELD(format),
	  "text (the default), csv or json" },
	{ "full-paths", 0, NULL, cli_flag, FIELD(full_paths),
	  "never shorten paths, cgroups, long C++ names or lists of aliases" },
	{ 0 },
};

static struct error *choose_view(struct arguments *arguments, struct selection *selection)
{
	struct report_settings *settings = &arguments->settings;
	bool is_tree = arguments->callers || arguments->callees;

	if (arguments->callers + arguments->callees + arguments->total > 1)
		return error_remedy(
			error_usage("--callers, --callees and --total are different reports"),
			"give one of them");
	settings->view = arguments->callers   ? VIEW_CALLERS
			 : arguments->callees ? VIEW_CALLEES
			 : arguments->total   ? VIEW_TOTALS
					      : VIEW_FLAT;
	if (settings->view != VIEW_FLAT)
		texts_move(&settings->stacks.focus, &selection->symbols);
	if (settings->threshold < 0)
		settings->threshold = is_tree ? TREE_THRESHOLD : 0;
	if (settings->depth && !is_tree)
		return error_remedy(error_usage("--depth applies only to a call tree"),
				    "add --callers or --callees");
	if (settings->details && report_has_stacks(settings))
		return error_remedy(error_usage("--details lists samples, not stacks"),
				    "use --by symbol,line to see from where each call was made");
	return NULL;
}

static struct error *choose_keys(struct arguments *arguments)
{
	struct report_settings *settings = &arguments->settings;
	bool has_stacks = report_has_stacks(settings);

	if (!settings->keys.len)
		TRY(keys_parse(arguments->step ? "time"
			       : settings->details || settings->inlines || has_stacks
				       ? "image,symbol"
				       : "image",
			       &settings->keys));
	if (arguments->step && keys_find(&settings->keys, "time") < 0)
		return error_remedy(error_usage("--step goes with the key 'time'"),
				    "add time to --by");
	if (settings->inlines ||
	    (settings->view != VIEW_FLAT && !(keys_mask(&settings->keys) & BY_CODE)))
		TRY(keys_parse("symbol", &settings->keys));
	/* In a stack, an inlined function is a frame of its own. */
	settings->stacks.inlines = settings->inlines && has_stacks;
	settings->inlines &= !has_stacks;
	keys_add_remarks(&settings->keys, settings->inlines);
	return NULL;
}

static void arguments_release(struct arguments *arguments)
{
	stack_choice_release(&arguments->settings.stacks);
}

struct error *cmd_report(struct query_options *q)
{
	scoped(arguments_release) struct arguments arguments = { .settings.threshold = -1 };
	struct report_settings *settings = &arguments.settings;

	worker_forgo_disassembly();
	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &arguments));
	TRY(choose_view(&arguments, &q->query.selection));
	TRY(choose_keys(&arguments));
	q->query.step = arguments.step ?: MINUTE;
	TRY(query_options_run(q, report_needs(settings)));
	worker_dismiss(&q->symbolizer.worker);
	settings->notes = &q->notes;
	TRY(report_write(&q->profile, settings, &q->page));
	advise_on_samples(&q->profile, &q->notes);
	return NULL;
}
