/* everprof top: browses the profile in the terminal, live or in a past range. */
#include <unistd.h>

#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"
#include "utils/top/screen.h"

static const struct cli_command command = {
	.name = "everprof top",
	.description =
		"Shows what uses the CPU, live or in a past range. The arrows step through time,\n"
		"Enter leads from an image to its symbols and their code, and ? lists the keys.",
	.examples = "  everprof top\n  everprof top --since 03:00 --until 03:05",
};

static const struct cli_option options[] = { SOURCE_OPTIONS(0), { 0 } };

static struct error *run(struct query_options *query_options, int argc, char **argv)
{
	scoped(annotate_settings_release) struct annotate_settings sources = { .context = 3 };
	scoped(browser_release) struct browser browser = { .query = &query_options->query,
							   .symbolizer = &query_options->symbolizer,
							   .sources = &sources };

	query_options->names_code = true;
	TRY(query_options_parse(query_options, &command, options, &sources, argc, argv));
	/* Progress messages would corrupt the screen. */
	query_options->symbolizer.debuginfod.progress = NULL;
	TRY(browser_open(&browser));
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_remedy(error_failed("top needs a terminal"),
				    "use 'ssh -t'; or in a script, 'everprof report --since -1m'");
	return screen_run(&browser, query_options->page.colour);
}

int cmd_top(int argc, char **argv)
{
	struct query_options query_options = QUERY_OPTIONS_INIT;

	return query_options_finish(&query_options, run(&query_options, argc, argv));
}
