/* everprof record */
#include "daemon/config.h"
#include "daemon/health.h"
#include "libbase/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/reading.h"
#include "utils/subject.h"

struct recording {
	const char *database;
	struct subject subject;
	struct buf description;
	struct config config;
	struct scope scope;
	struct collector *collector;
	struct pollfd fds[COLLECTOR_SLOTS + SUBJECT_SLOTS];
};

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

static struct error *choose_target(struct recording *r, struct texts *notes)
{
	struct subject *subject = &r->subject;
	struct settings *settings = &r->scope.settings;

	if (!subject->pid == !subject->words.len)
		return error_remedy(
			error_usage(subject->pid ? "give a command or --pid, not both"
						 : "there is nothing to profile"),
			"run 'everprof record -- COMMAND' or 'everprof record --pid PID'");
	TRY(subject_prepare(subject, &r->fds[COLLECTOR_SLOTS]));
	TRY(subject_find_symbols(subject, settings->events, settings->event_count, notes));
	r->scope.kind = subject->words.len ? SCOPE_COMMAND : SCOPE_PROCESS;
	r->scope.pid = (uint32_t)subject->pid;
	r->scope.is_loaded = subject->child.is_traced;
	/* A command's arguments may hold secrets, and are not stored. */
	if (subject->words.len)
		buf_puts(&r->description, subject->words.at[0]);
	else
		buf_printf(&r->description, "pid %" PRIu64, subject->pid);
	r->scope.command = buf_text(&r->description);
	return NULL;
}

static void collect(struct recording *r, struct texts *notes)
{
	do {
		scoped(texts_release) struct texts fresh = { 0 };

		collector_run(r->collector, r->fds, ARRAY_LEN(r->fds), &fresh);
		texts_move(notes, &fresh); /* for later: the command has the terminal now */
	} while (!subject_is_over(&r->subject, &r->fds[COLLECTOR_SLOTS]));
}

static void summarise(const struct recording *r, const struct collector_status *last,
		      struct texts *notes)
{
	scoped(free_pointer) char *summary = health_summary(last);
	uint64_t samples = last->keeper.stored;

	say("sampled %s", summary);
	say("%s sample%s, %s lost, stored as run %u of %s", show_count(samples).text,
	    plural(samples), show_count(last->lost + last->keeper.dropped).text, last->run,
	    r->database);
	if (r->scope.flags & DB_USER_ONLY)
		say("kernel code was not sampled: that needs root, CAP_PERFMON, or the sysctl kernel.perf_event_paranoid below 2");
	const struct event *first = r->scope.sampler.events;

	if (!samples && event_watches_process(first) && !first->is_placed)
		texts_add(
			notes,
			"a position-independent program has other addresses at each start; give its symbol, as in mem:NAME:w");
	/* Each process may have lost up to one period. */
	if ((r->scope.flags & DB_PER_THREAD) && !event_is_exhaustive(first) &&
	    last->processes > 10 && last->processes > samples / 10)
		texts_add(
			notes,
			"%s processes ran, and without root or CAP_PERFMON those that live for less than a sampling period are mostly missed; raise --frequency, or run as root",
			show_count(last->processes).text);
}

static struct error *record(struct recording *r, int argc, char **argv)
{
	const struct cli_group groups[] = { { "Options", database_option, &r->database },
					    { "", subject_options, &r->subject },
					    { "Collection", collection_options,
					      &r->scope.settings },
					    { 0 } };
	scoped(texts_release) struct texts notes = { 0 };
	struct collector_status last;

	TRY(cli_parse(&command, groups, argc, argv, &r->subject.words));
	r->database = database_path(r->database, LOCAL_DATABASE);
	TRY(config_load(&r->scope.settings, false, &r->config));
	r->scope.settings = r->config.settings;
	TRY(choose_target(r, &notes));
	TRY(config_blame(&r->config,
			 collector_open(r->database, &r->scope, &notes, &r->collector)));
	if (!r->subject.words.len)
		say("sampling pid %" PRIu64 "; Ctrl-C ends the recording", r->subject.pid);
	subject_start(&r->subject);
	collect(r, &notes);
	struct error *err = collector_finish(r->collector, &last, &notes);

	summarise(r, &last, &notes);
	say_notes(&notes);
	return err;
}

int cmd_record(int argc, char **argv)
{
	struct recording r = { .subject = SUBJECT_INIT };
	int failure = say_error(record(&r, argc, argv));

	subject_release(&r.subject);
	collector_free(r.collector);
	scope_release(&r.scope);
	config_release(&r.config);
	buf_release(&r.description);
	return r.subject.code ? r.subject.code : failure;
}
