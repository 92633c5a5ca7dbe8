/* everprof import: adds a perf.data or OProfile's sessions to a database. */
#include "daemon/config/options.h"
#include "libbase/os/file.h"
#include "libcli/say.h"
#include "libdb/read/path.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"
#include "utils/import/oprofile.h"
#include "utils/import/perf.h"

struct arguments {
	const char *database;
	struct texts sessions;
	struct binary_search search;
	struct binaries_options binaries;
};

static const struct cli_command command = {
	.name = "everprof import",
	.operands = "FILE|DIRECTORY",
	.description =
		"Adds a perf.data to " LOCAL_DATABASE
		" as a run; - is standard input. A directory is\n"
		"OProfile's: an archive, a --session-dir or one session. Each of its sessions\n"
		"becomes a run, with 'current' last.",
	.examples = "  everprof import perf.data && everprof report --by symbol\n"
		    "  everprof import board.data --sysroot /srv/board --vmlinux vmlinux\n"
		    "  everprof import old-archive --session before --image-path /srv/modules",
};

static const struct cli_option options[] = {
	{ "session", 0, "NAME,...", append_list, offsetof(struct arguments, sessions),
	  "only these sessions" },
	{ "image-path", 0, "DIR", append_directory, offsetof(struct arguments, search.trees),
	  "look below DIR for binaries and modules that have moved" },
	{ "root", 0, "DIR", cli_text, offsetof(struct arguments, search.root),
	  "put DIR before the path of each binary" },
	{ 0 },
};

static const struct cli_option perf_options[] = {
	{ "sysroot", 0, "DIR", set_directory, offsetof(struct binaries_options, sysroot),
	  "the recorded machine's files lie below DIR" },
	{ "vmlinux", 0, "FILE", set_file, offsetof(struct binaries_options, vmlinux),
	  "its kernel, for names, lines and instructions" },
	{ "kallsyms", 0, "FILE", set_file, offsetof(struct binaries_options, kallsyms),
	  "a copy of its /proc/kallsyms, for names" },
	{ "buildid-dir", 0, "DIR", set_directory, offsetof(struct binaries_options, cache),
	  "perf's cache of binaries (default ~/.debug)" },
	{ 0 },
};

static void arguments_release(struct arguments *arguments)
{
	texts_release(&arguments->sessions);
	texts_release(&arguments->search.trees);
}

struct error *cmd_import(struct invocation *call)
{
	scoped(arguments_release) struct arguments arguments = { 0 };
	scoped(texts_release) struct texts paths = { 0 };
	const struct cli_group groups[] = { { "Options", database_option, &arguments.database },
					    { "For a perf.data", perf_options,
					      &arguments.binaries },
					    { "For OProfile's files", options, &arguments },
					    { 0 } };

	TRY(cli_parse(&command, groups, call->argc, call->argv, &paths));
	if (paths.len != 1)
		return error_remedy(error_usage("name one thing to import"),
				    "see 'everprof import --help'");
	const char *given = *paths.at;
	struct stat st;

	arguments.database = database_path(arguments.database, LOCAL_DATABASE);
	TRY(db_refuse_fleet(arguments.database));
	if (streq(given, "-") || (stat(given, &st) == 0 && !S_ISDIR(st.st_mode)) ||
	    perf_is_directory(given)) {
		arguments.binaries.sysroot = arguments.binaries.sysroot ?: arguments.search.root;
		return import_perf(given, arguments.database, &arguments.binaries, &call->notes);
	}
	arguments.search.root = arguments.search.root ?: arguments.binaries.sysroot;
	return import_oprofile(given, arguments.database, &arguments.sessions, arguments.search,
			       &call->notes);
}
