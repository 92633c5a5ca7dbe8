/* opgprof: writes one image's samples and calls as a gmon.out for gprof. */
#include "pp/oprofile/listing/gmon.h"
#include "utils/commands.h"
#include "utils/oprofile/opening.h"

struct arguments {
	struct opening opening;
	double threshold;
};

static const struct cli_command command = {
	.name = "opgprof",
	.operands = "[SPECIFICATION...]",
	.description = "Writes one image's samples and calls for gprof.",
	.examples = "  opgprof ./program && gprof ./program gmon.out",
	.is_classic = true,
};

static const struct cli_option options[] = {
	{ "output-filename", 'o', "FILE", cli_text, offsetof(struct arguments, opening.output),
	  "instead of gmon.out" },
	{ "threshold", 't', "PERCENT", cli_percent, offsetof(struct arguments, threshold),
	  "leave out symbols below this share" },
	{ 0 },
};

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	struct opening *opening = &arguments->opening;

	TRY(opening_parse(opening, &command, options, arguments, call));
	if (opening->choice.is_diff)
		return error_remedy(error_usage("gprof takes one profile"), "leave the braces out");
	opening->choice.by_symbol = opening->choice.with_arcs = true;
	opening->choice.merge = MERGE_CPU | MERGE_TGID | MERGE_MASK;
	TRY(opening_load(opening));
	return gmon_write(&opening->arrangement, arguments->threshold, &opening->text);
}

struct error *cmd_opgprof(struct invocation *call)
{
	struct arguments arguments = { .opening.output = "gmon.out" };

	return opening_finish(&arguments.opening, run(&arguments, call));
}
