/* everprof record: profiles one command or running process, without a daemon. */
#include "libcli/say.h"
#include "libdb/read/path.h"
#include "utils/commands.h"
#include "utils/common/query_options.h"
#include "utils/common/recording.h"

static const struct cli_command command = {
	.name = "everprof record",
	.operands = "-- COMMAND [ARGUMENT...] | --pid PID",
	.description =
		"Profiles one command or running process with its children, without a daemon or\n"
		"root, as a new run in " LOCAL_DATABASE ". Exits with the command's status.",
	.examples = "  everprof record -- make -j4\n"
		    "  everprof record --pid 4242 --duration 30s && everprof report --by symbol",
	.options_come_first = true,
};

static struct error *record(struct recording *r, const struct invocation *call)
{
	const struct cli_group groups[] = { { "Options", database_option, &r->database },
					    { "", workload_options, &r->workload },
					    { "Collection", collection_options,
					      &r->target.settings },
					    { 0 } };
	struct workload *workload = &r->workload;

	TRY(cli_parse(&command, groups, call->argc, call->argv, &workload->words));
	if (!workload->pid == !workload->words.len)
		return error_remedy(
			error_usage(workload->pid ? "give a command or --pid, not both"
						  : "there is nothing to profile"),
			"run 'everprof record -- COMMAND' or 'everprof record --pid PID'");
	r->database = database_path(r->database, LOCAL_DATABASE);
	TRY(db_refuse_fleet(r->database));
	TRY(recording_prepare(r));
	TRY(recording_open(r));
	if (!workload->words.len)
		say("sampling pid %" PRIu64 "; Ctrl-C ends the recording", workload->pid);
	return recording_run(r);
}

struct error *cmd_record(struct invocation *call)
{
	scoped(recording_release) struct recording r = { .workload = WORKLOAD_INIT };
	int failure = say_error(record(&r, call)); /* before the recording's notes */

	call->code = r.workload.code ?: failure;
	return NULL;
}
