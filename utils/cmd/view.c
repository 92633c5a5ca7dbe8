/* everprof view: writes the profile as one self-contained web page. */
#include "pp/view/view.h"

#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/output_file.h"
#include "utils/common/query_options.h"

struct arguments {
	struct annotate_settings sources;
	const char *output;
};

static const struct cli_command command = {
	.name = "everprof view",
	.description =
		"Writes one web page that needs no server and no network: CPU over time, a flame\n"
		"graph, tables, and the hottest functions' source and instructions.",
	.examples = "  everprof view --since 02:30 --until 04:00 -o night.html\n"
		    "  everprof record -- ./program && everprof view",
};

static const struct cli_option options[] = {
	{ "output", 'o', "FILE", cli_text, offsetof(struct arguments, output),
	  "write here (default everprof.html), or with - to standard output" },
	SOURCE_OPTIONS(offsetof(struct arguments, sources)),
	{ 0 },
};

static void arguments_release(struct arguments *arguments)
{
	annotate_settings_release(&arguments->sources);
}

struct error *cmd_view(struct query_options *q)
{
	scoped(arguments_release) struct arguments arguments = { .output = "everprof.html" };
	scoped(buf_release) struct buf page = { 0 };

	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &arguments));
	TRY(query_options_overview(q, VIEW_MAX_STEPS));
	TRY(view_write(&q->profile, &q->symbolizer, &arguments.sources, &page));
	TRY(output_file_write(arguments.output, &page));
	if (!streq(arguments.output, "-"))
		say("wrote %s (%s); open it in a web browser", arguments.output,
		    show_bytes(page.len).text);
	return NULL;
}
