/* everprof annotate: shows source or instructions with sample counts in the margin. */
#include "pp/annotate/annotate.h"

#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

#define DEFAULT_CONTEXT 3
#define DEFAULT_THRESHOLD 0.5

static const struct cli_command command = {
	.name = "everprof annotate",
	.description =
		"Shows the hot parts of the selected functions with counts in the margin. Code\n"
		"that was inlined counts on its own line, and in the 'inlined' column at its call.",
	.examples = "  everprof annotate --symbol parse\n"
		    "  everprof annotate --symbol parse --source --assembly\n"
		    "  everprof annotate --app demo --source-map /build=$HOME/src --output-dir hot",
};

#define FIELD(name) offsetof(struct annotate_settings, name)

static const struct cli_option options[] = {
	{ "source", 's', NULL, cli_flag, FIELD(source), "show source lines (the default)" },
	{ "assembly", 'a', NULL, cli_flag, FIELD(assembly),
	  "show instructions; with --source, both interleaved" },
	{ "whole-files", 0, NULL, cli_flag, FIELD(whole),
	  "show whole source files, or whole functions of instructions, not only hot regions" },
	{ "context", 'C', "N", cli_count, FIELD(context), "lines around each hot one (default 3)" },
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(threshold),
	  "leave out functions below this share (default 0.5; 0 with --symbol, whole files and JSON)" },
	{ "limit", 'n', "N", cli_count, FIELD(limit), "show only the N hottest functions" },
	{ "output-dir", 'o', "DIR", cli_text, FIELD(output_dir),
	  "write an annotated copy of each source file below DIR" },
	SOURCE_OPTIONS(0),
	{ "format", 0, "FORMAT", set_json_or_text, FIELD(json), "text (the default) or json" },
	{ 0 },
};

struct error *cmd_annotate(struct query_options *q)
{
	scoped(annotate_settings_release) struct annotate_settings settings = {
		.context = DEFAULT_CONTEXT, .threshold = -1
	};

	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &settings));
	if (settings.output_dir && (settings.assembly || settings.json))
		return error_remedy(error_usage("--output-dir writes annotated source only"),
				    "redirect standard output to keep any other listing");
	settings.source |= !settings.assembly;
	if (settings.threshold < 0) {
		bool wants_all = q->query.selection.symbols.len || settings.output_dir ||
				 settings.json || (settings.whole && !settings.assembly);

		settings.threshold = wants_all ? 0 : DEFAULT_THRESHOLD;
	}
	TRY(query_options_run(q, LISTING_NEEDS));
	const struct profile *profile = &q->profile;
	struct error *err = annotate_write(profile, &q->symbolizer, &settings, &q->page);

	if (profile_samples(profile) || !listing_has_callers(profile))
		advise_on_samples(profile, &q->notes);
	return err;
}
