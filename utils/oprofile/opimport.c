/* opimport: rewrites an OProfile sample file in this machine's byte order and the latest
 * version. */
#include "libbase/os/file.h"
#include "libcli/options.h"
#include "libcli/say.h"
#include "pp/oprofile/session.h"
#include "utils/commands.h"
#include "utils/common/output_file.h"
#include "utils/import/sample_file.h"

struct arguments {
	const char *abi, *output;
};

static const struct cli_command command = {
	.name = "opimport",
	.operands = "FILE",
	.description =
		"Rewrites one of OProfile's sample files in this machine's byte order and the latest\n"
		"version. Everprof's own commands read the original as it is.",
	.examples = "  opimport -a abi -o new/TIMER.0.0.all.all.all old/TIMER.0.0.all.all.all",
	.is_classic = true,
};

static const struct cli_option options[] = {
	{ "abi", 'a', "FILE", cli_text, offsetof(struct arguments, abi),
	  "is not needed: the file itself shows its layout" },
	{ "output", 'o', "FILE", cli_text, offsetof(struct arguments, output), "the new file" },
	{ "force", 'f', NULL, cli_ignore, 0, "has no effect: the file is always written" },
	{ "verbose", 'V', NULL, cli_ignore, 0, "has no effect" },
	{ 0 },
};

struct error *cmd_opimport(struct invocation *call)
{
	struct arguments arguments = { 0 };
	const struct cli_group groups[] = { { "Options", options, &arguments }, { 0 } };
	scoped(texts_release) struct texts paths = { 0 };
	scoped(sample_file_release) struct sample_file file = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };

	TRY(cli_parse(&command, groups, call->argc, call->argv, &paths));
	if (paths.len != 1 || !arguments.output)
		return error_remedy(error_usage("it takes one sample file, and --output"),
				    "see 'opimport --help'");
	if (arguments.abi && access(arguments.abi, R_OK) != 0)
		return error_remedy(error_os(errno, "cannot read %s", arguments.abi),
				    "leave --abi out");
	TRY(error_wrap(sample_file_read(*paths.at, &file), "%s", *paths.at));
	if (file.header.version < SAMPLE_FILE_VERSION)
		file.header.cpu_type = op_machine_renumber(file.header.cpu_type);
	sample_file_encode(&file, &bytes);
	return output_file_write(arguments.output, &bytes);
}
