/* everprof archive: writes the selected samples and their binaries into one portable file. */
#include "pp/archive/archive.h"

#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/output_file.h"
#include "utils/common/query_options.h"

struct arguments {
	struct archive_settings settings;
	const char *output;
};

static const struct cli_command command = {
	.name = "everprof archive",
	.description =
		"Writes the selected samples into one file, with the binaries and debug files that\n"
		"annotation needs. On any machine, --db FILE then reads it.",
	.examples =
		"  sudo everprof archive --since 03:00 --until 03:30 --sources -o night.everprof\n"
		"  everprof annotate --db night.everprof --app nginx",
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "output", 'o', "FILE", cli_text, FIELD(output), "the archive; - is standard output" },
	{ "sources", 0, NULL, cli_flag, FIELD(settings.sources),
	  "also store the source files of the sampled lines" },
	{ "no-binaries", 0, NULL, cli_flag, FIELD(settings.no_binaries),
	  "store only the samples and their symbols" },
	SOURCE_OPTIONS(FIELD(settings.lookup)),
	{ 0 },
};

static void arguments_release(struct arguments *arguments)
{
	annotate_settings_release(&arguments->settings.lookup);
}

struct error *cmd_archive(struct query_options *q)
{
	scoped(arguments_release) struct arguments arguments = { 0 };
	scoped(output_file_discard) struct output_file file = { .fd = -1 };
	struct archive_summary summary = { 0 };

	TRY(query_options_parse(q, &command, options, &arguments));
	if (!arguments.output || (streq(arguments.output, "-") && isatty(STDOUT_FILENO)))
		return error_remedy(error_usage("the archive needs a file to go into"),
				    "add, for example, -o profile.everprof");
	const struct selection *selection = &q->query.selection;

	if (selection->frames != FRAMES_ALL &&
	    (selection->images.len || selection->symbols.len || selection->build_ids.len))
		return error_remedy(
			error_usage(
				"an archive keeps all frames, and selects code only as '--frames all' shows it"),
			"select by --app or --unit, and give --frames when reading the archive");
	TRY(output_file_open(arguments.output, &file));
	TRY(error_wrap(
		archive_write(&q->query, &arguments.settings, file.fd, &q->symbolizer, &summary),
		"cannot write %s", arguments.output));
	TRY(output_file_commit(&file));
	say("wrote %s, %s: %s sample%s, %" PRIu64 " binar%s, %" PRIu64 " source file%s",
	    arguments.output, show_bytes(summary.bytes).text, show_count(summary.samples).text,
	    plural(summary.samples), summary.binaries, summary.binaries == 1 ? "y" : "ies",
	    summary.sources, plural(summary.sources));
	return NULL;
}
