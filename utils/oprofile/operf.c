/* operf: profiles a command, a process or the whole machine into the session `current`. */
#include <stdio.h>

#include "libbase/os/file.h"
#include "libcli/say.h"
#include "libdb/write/store.h"
#include "pp/oprofile/session.h"
#include "utils/commands.h"
#include "utils/common/recording.h"
#include "utils/oprofile/classic_events.h"
#include "utils/oprofile/sessions.h"

struct arguments {
	struct recording recording;
	const char *session_dir, *vmlinux;
	struct texts events;
	bool system_wide, callgraph, appends, is_lazy;
};

static const struct cli_command command = {
	.name = "operf",
	.operands = "COMMAND [ARGUMENT...] | --pid PID | --system-wide",
	.description =
		"Profiles into the session 'current', for opreport. The one before becomes 'previous'.",
	.examples = "  operf -g ./program && opreport -c\n"
		    "  operf -e CPU_CLK_UNHALTED:500000,page-faults:10 -t --pid 4242",
	.options_come_first = true,
	.is_classic = true,
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "system-wide", 's', NULL, cli_flag, FIELD(system_wide),
	  "sample every CPU, until Ctrl-C" },
	{ "pid", 'p', "PID", workload_set_pid, FIELD(recording.workload.pid),
	  "sample this running process" },
	{ "events", 'e', "EVENT,...", append_events, FIELD(events),
	  "each as NAME:count[:unitmask[:kernel[:user]]]; see ophelp" },
	{ "callgraph", 'g', NULL, cli_flag, FIELD(callgraph), "keep callers too" },
	{ "separate-thread", 't', NULL, cli_flag, FIELD(recording.target.settings.separate.threads),
	  "keep threads apart" },
	{ "separate-cpu", 'c', NULL, cli_flag, FIELD(recording.target.settings.separate.cpus),
	  "keep CPUs apart" },
	{ "session-dir", 'd', "DIR", cli_text, FIELD(session_dir), "instead of " OPERF_DIR },
	{ "append", 'a', NULL, cli_flag, FIELD(appends), "add to the current session" },
	{ "vmlinux", 'k', "FILE", cli_text, FIELD(vmlinux),
	  "the kernel's file, for its lines and instructions" },
	{ "cgroup", 0, "PATH", cli_text, FIELD(recording.target.settings.cgroup),
	  "sample only this cgroup" },
	{ "lazy-conversion", 'l', NULL, cli_flag, FIELD(is_lazy), "has no effect" },
	{ "verbose", 'V', "LIST", cli_ignore, 0, "has no effect" },
	{ 0 },
};

static struct error *choose_settings(struct arguments *arguments)
{
	struct settings *settings = &arguments->recording.target.settings;
	scoped(texts_release) struct texts events = { 0 };
	scoped(texts_release) struct texts notes = { 0 };

	TRY(classic_events(&arguments->events, USE_SAMPLE, arguments->callgraph, &events, &notes));
	vec_each(event, &events)
		TRY(settings_add_events(settings, *event));
	if (arguments->is_lazy)
		texts_add(&notes,
			  "--lazy-conversion has no effect: samples are stored as they come");
	say_notes(&notes);
	settings->stacks = arguments->callgraph ? STACKS_UNWIND : STACKS_NONE;
	if (arguments->system_wide)
		settings->limits = (struct db_limits){ .keep = SESSIONS_KEEP,
						       .keep_detail = SESSIONS_KEEP,
						       .max_size = SESSIONS_MAX_SIZE };
	return NULL;
}

static struct error *retire_current(const char *database)
{
	scoped(sessions_release) struct named_ranges ranges = { 0 };
	scoped(db_store_close) struct db_store store = DB_STORE_NONE;

	if (!sessions_exist(database))
		return NULL;
	TRY(db_store_open(database, false, &store)); /* fails if another recorder is writing */
	db_store_close(&store);
	TRY(sessions_list(database, &ranges));
	return sessions_have_samples(database, sessions_find(&ranges, OP_CURRENT))
		       ? sessions_end(database, OP_PREVIOUS)
		       : NULL;
}

static struct error *record(struct arguments *arguments)
{
	struct recording *recording = &arguments->recording;
	scoped(free_pointer) char *database = sessions_database(arguments->session_dir);
	scoped(free_pointer) char *vmlinux =
		arguments->vmlinux ? realpath(arguments->vmlinux, NULL) : NULL;
	scoped(free_pointer) char *hints = vmlinux ? eformat(HINT_VMLINUX "%s", vmlinux) : NULL;

	if (arguments->vmlinux && !vmlinux)
		return error_remedy(error_os(errno, "cannot read %s", arguments->vmlinux),
				    "leave --vmlinux out: the kernel's names need no file");
	TRY(sessions_check_own(database));
	recording->database = database;
	recording->hints = hints;
	TRY(recording_prepare(recording));
	if (!arguments->appends)
		TRY(retire_current(database));
	TRY(recording_open(recording));
	say("Profiler started%s", recording->workload.words.len ? "" : "; Ctrl-C stops it");
	TRY(recording_run(recording));
	if (recording->workload.code)
		say("the command exited with %d", recording->workload.code);
	fputs("Profiling done.\n", stderr);
	return sessions_sweep(database);
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	const struct cli_group groups[] = { { "Options", options, arguments }, { 0 } };
	struct workload *workload = &arguments->recording.workload;

	TRY(cli_parse(&command, groups, call->argc, call->argv, &workload->words));
	if (arguments->system_wide + (workload->pid != 0) + (workload->words.len != 0) != 1)
		return error_remedy(error_usage("give one of a command, --pid and --system-wide"),
				    "see 'operf --help'");
	TRY(choose_settings(arguments));
	return record(arguments);
}

struct error *cmd_operf(struct invocation *call)
{
	struct arguments arguments = { .recording.workload = WORKLOAD_INIT,
				       .session_dir = OPERF_DIR };

	call->code = say_error(run(&arguments, call)); /* before the recording's notes */
	recording_release(&arguments.recording);
	texts_release(&arguments.events);
	return NULL;
}
