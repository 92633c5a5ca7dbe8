/* The entry point of `everprof`: runs a subcommand, or the OProfile command that argv[0] names. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/common/query_options.h"

/* Each has either `run` or `query`. */
static const struct {
	const char *name, *summary;
	command_fn *run;
	query_command_fn *query;
} commands[] = {
	{ "start", "start the daemon, which samples the whole machine", .run = cmd_start },
	{ "stop", "seal the samples and stop the daemon", .run = cmd_stop },
	{ "status", "show whether the daemon runs, and how it is doing", .run = cmd_status },
	{ "flush", "make all samples so far durable and visible to reports", .run = cmd_flush },
	{ "mark", "name this moment, for --since and --until", .run = cmd_mark },
	{ "reset", "delete every sample in a database", .run = cmd_reset },
	{ "record", "profile one command or process, without a daemon or root", .run = cmd_record },
	{ "stat", "count events for a command, a process, CPUs or a cgroup", .run = cmd_stat },
	{ "events", "list what can be sampled here", .run = cmd_events },
	{ "report", "show what used the CPU, by image, symbol, line and more",
	  .query = cmd_report },
	{ "annotate", "show source or instructions with counts in the margin",
	  .query = cmd_annotate },
	{ "top", "watch and browse in the terminal, live or in the past", .query = cmd_top },
	{ "view", "write one web page with a timeline, a flame graph and source",
	  .query = cmd_view },
	{ "serve", "explore all of history in a web browser", .query = cmd_serve },
	{ "diff", "compare two ranges, runs, databases or builds", .query = cmd_diff },
	{ "changes", "find when the profile shifted, and what happened then",
	  .query = cmd_changes },
	{ "samples", "print each sample in time order", .query = cmd_samples },
	{ "c2c", "find the cache lines that CPUs contend for", .query = cmd_c2c },
	{ "history", "list what a database covers, with gaps, reboots and marks",
	  .query = cmd_history },
	{ "import", "add a perf.data, or OProfile's sessions, to a database", .run = cmd_import },
	{ "export", "write a flame graph, or a profile for another tool", .query = cmd_export },
	{ "archive", "put a selection, with its binaries, into one portable file",
	  .query = cmd_archive },
	{ "push", "send samples to a fleet", .run = cmd_push },
	{ "relay", "take what a fleet's hosts push, and store it in ClickHouse", .run = cmd_relay },
	{ "check", "verify a database, or repair it", .query = cmd_check },
};

static const struct {
	const char *name;
	command_fn *run;
} aliases[] = {
	{ "opcontrol", cmd_opcontrol }, { "operf", cmd_operf },
	{ "ocount", cmd_ocount },	{ "ophelp", cmd_ophelp },
	{ "opreport", cmd_opreport },	{ "opannotate", cmd_opannotate },
	{ "opgprof", cmd_opgprof },	{ "oparchive", cmd_oparchive },
	{ "opimport", cmd_opimport },
};

static void print_usage(FILE *out)
{
	fputs("Usage: everprof COMMAND [options]\n\n"
	      "A profiler for Linux that stays on.\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  sudo everprof start\n"
	      "  sudo everprof report --by image,symbol\n"
	      "  everprof record -- ./program && everprof annotate\n\n"
	      "More: everprof COMMAND --help, and man everprof\n",
	      out);
}

/* Opens /dev/null on any of descriptors 0 to 2 that is closed. Otherwise a database file could
 * become standard output. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

/* --db may also come before the subcommand. Returns how many arguments it takes up there. */
static int leading_database(int argc, char **argv)
{
	if (argc > 2 && text_after(argv[1], "--db="))
		return 1;
	return argc > 3 && streq(argv[1], "--db") ? 2 : 0;
}

static int run_command(command_fn *run, int argc, char **argv)
{
	struct invocation call = { .argc = argc, .argv = argv };
	struct error *err = run(&call);

	say_notes(&call.notes);
	int failure = say_error(err);

	return call.code ?: failure;
}

int main(int argc, char **argv)
{
	static char help[] = "--help";
	const char *names[ARRAY_LEN(commands)];
	int skipped = leading_database(argc, argv);
	size_t found;

	memory_prefer_reuse();
	fill_standard_descriptors();
	for (size_t i = 0; argc && i < ARRAY_LEN(aliases); i++) {
		/* OProfile's commands use one exit code for all failures. */
		if (streq(path_base(argv[0]), aliases[i].name))
			return run_command(aliases[i].run, argc, argv) ? EXIT_FAILURE
								       : EXIT_SUCCESS;
	}
	if (skipped) {
		char *name = argv[1 + skipped];

		memmove(&argv[2], &argv[1], (size_t)skipped * sizeof(*argv));
		argv[1] = name;
	}
	if (argc == 3 && streq(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = help;
	}
	if (argc < 2 || streq(argv[1], "help") || streq(argv[1], help) || streq(argv[1], "-h")) {
		print_usage(argc < 2 ? stderr : stdout);
		return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
	}
	if (streq(argv[1], "--version")) {
		puts(PACKAGE_STRING);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		names[i] = commands[i].name;
	struct error *err = text_choose("command", argv[1], names, ARRAY_LEN(names), &found);

	if (err)
		return say_error(err);
	if (commands[found].run)
		return run_command(commands[found].run, argc - 1, argv + 1);
	struct query_options q = query_options_init(argc - 1, argv + 1);

	return query_options_finish(&q, commands[found].query(&q));
}
