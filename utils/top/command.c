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

struct error *cmd_top(struct query_options *q)
{
	scoped(annotate_settings_release) struct annotate_settings sources = { .context = 3 };
	scoped(browser_release) struct browser browser = { .query = &q->query,
							   .symbolizer = &q->symbolizer,
							   .sources = &sources };

	q->names_code = true;
	TRY(query_options_parse(q, &command, options, &sources));
	/* Progress messages would corrupt the screen. */
	q->symbolizer.debuginfod.progress = NULL;
	TRY(browser_open(&browser));
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_remedy(error_failed("top needs a terminal"),
				    "use 'ssh -t'; or in a script, 'everprof report --since -1m'");
	return screen_run(&browser, q->page.colour);
}
