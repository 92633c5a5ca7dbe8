/* everprof record */
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "daemon/config.h"
#include "daemon/health.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libcli/say.h"
#include "utils/child.h"
#include "utils/commands.h"
#include "utils/reading.h"

enum {
	SIGNALS = COLLECTOR_SLOTS,
	TICKS,
	SLOTS
};

struct recording {
	const char *database;
	uint64_t pid;
	int64_t duration;
	struct texts words;
	struct buf description;
	struct config config;
	struct scope scope;
	struct child child;
	struct collector *collector;
	struct pollfd fds[SLOTS];
	int code;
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

static struct error *set_pid(void *field, const char *value)
{
	return parse_integer(value, 1, INT32_MAX, field);
}

static const struct cli_option options[] = {
	{ "pid", 'p', "PID", set_pid, offsetof(struct recording, pid),
	  "profile this running process, until it ends or you press Ctrl-C" },
	{ "duration", 0, "TIME", cli_duration, offsetof(struct recording, duration),
	  "with --pid: stop after this long" },
	{ 0 },
};

/* A field of /proc/PID/status. */
static bool process_field(uint64_t pid, const char *label, long *out)
{
	scoped(free_pointer) char *path = eformat("/proc/%" PRIu64 "/status", pid);
	scoped(buf_release) struct buf text = { 0 };
	const char *found = failed(file_read(AT_FDCWD, path, 1 << 20, &text))
				    ? NULL
				    : strstr(buf_text(&text), label);

	*out = found ? strtol(found + strlen(label), NULL, 10) : 0;
	return found != NULL;
}

/* A leader that has ended stays a zombie while its other threads run. */
static bool process_has_ended(uint64_t pid)
{
	long threads;
	long unused;

	return !process_field(pid, "\nThreads:", &threads) ||
	       (threads <= 1 && process_field(pid, "\nState:\tZ", &unused));
}

static struct error *choose_process(struct recording *r)
{
	long leader;

	if (!process_field(r->pid, "\nTgid:", &leader) || process_has_ended(r->pid))
		return error_remedy(error_failed("there is no process %" PRIu64, r->pid),
				    "find its pid with ps or pidof");
	r->pid = (uint64_t)leader;
	r->scope.kind = SCOPE_PROCESS;
	r->scope.pid = (uint32_t)leader;
	buf_printf(&r->description, "pid %ld", leader);
	return NULL;
}

static struct error *choose_target(struct recording *r, const sigset_t *mask)
{
	if (!r->pid == !r->words.len)
		return error_remedy(
			error_usage(r->pid ? "give a command or --pid, not both"
					   : "there is nothing to profile"),
			"run 'everprof record -- COMMAND' or 'everprof record --pid PID'");
	if (r->pid)
		return choose_process(r);
	if (r->duration)
		return error_remedy(error_usage("--duration goes with --pid"),
				    "run the command under timeout(1)");
	/* Its arguments may hold secrets, and are not stored. */
	buf_puts(&r->description, r->words.at[0]);
	vec_add(&r->words, NULL);
	TRY(child_prepare(r->words.at, mask, &r->child, &r->code));
	r->scope.kind = SCOPE_COMMAND;
	r->scope.pid = (uint32_t)r->child.pid;
	return NULL;
}

static struct error *open_descriptors(struct recording *r, sigset_t *old_mask)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ };
	const struct itimerspec tick = { ns_timespec(100 * MILLISECOND),
					 ns_timespec(100 * MILLISECOND) };
	sigset_t mask;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&mask);
	for (size_t i = 0; i < ARRAY_LEN(caught); i++)
		sigaddset(&mask, caught[i]);
	sigprocmask(SIG_BLOCK, &mask, old_mask);
	r->fds[SIGNALS] =
		(struct pollfd){ .fd = signalfd(-1, &mask, SFD_CLOEXEC), .events = POLLIN };
	r->fds[TICKS] = (struct pollfd){ .fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
					 .events = POLLIN };
	if (r->fds[SIGNALS].fd < 0 || r->fds[TICKS].fd < 0 ||
	    (r->pid && timerfd_settime(r->fds[TICKS].fd, 0, &tick, NULL) != 0))
		return error_os(errno, "cannot wait for the command");
	return NULL;
}

/* Gives true once the recording is over. */
static bool on_signal(struct recording *r)
{
	struct signalfd_siginfo info;

	if (read(r->fds[SIGNALS].fd, &info, sizeof(info)) != sizeof(info) ||
	    info.ssi_signo == SIGPIPE || info.ssi_signo == SIGXFSZ)
		return false;
	if (info.ssi_signo == SIGCHLD)
		return r->child.pid && child_has_ended(&r->child, &r->code);
	/* What the terminal sends has reached the command too. */
	if (r->child.pid && info.ssi_code != SI_KERNEL)
		kill(r->child.pid, (int)info.ssi_signo);
	return !r->child.pid;
}

static void collect(struct recording *r, struct texts *notes)
{
	int64_t end = r->duration ? clock_monotonic() + r->duration : INT64_MAX;
	uint64_t ticks;

	for (bool over = false; !over;) {
		scoped(texts_release) struct texts fresh = { 0 };

		collector_run(r->collector, r->fds, SLOTS, &fresh);
		texts_move(notes, &fresh); /* for later: the command has the terminal now */
		over = r->fds[SIGNALS].revents && on_signal(r);
		if (r->fds[TICKS].revents && read(r->fds[TICKS].fd, &ticks, sizeof(ticks)) > 0)
			over = over || process_has_ended(r->pid) || clock_monotonic() >= end;
	}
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
	/* Each process may have lost up to one period. */
	if ((r->scope.flags & DB_PER_THREAD) && last->processes > 10 &&
	    last->processes > samples / 10)
		texts_add(
			notes,
			"%s processes ran, and without root or CAP_PERFMON those that live for less than a sampling period are mostly missed; raise --frequency, or run as root",
			show_count(last->processes).text);
}

static struct error *record(struct recording *r, int argc, char **argv)
{
	const struct cli_group groups[] = { { "Options", database_option, &r->database },
					    { "", options, r },
					    { "Collection", collection_options,
					      &r->scope.settings },
					    { 0 } };
	scoped(texts_release) struct texts notes = { 0 };
	struct collector_status last;
	sigset_t old_mask;

	TRY(cli_parse(&command, groups, argc, argv, &r->words));
	r->database = database_path(r->database, LOCAL_DATABASE);
	TRY(config_load(&r->scope.settings, false, &r->config));
	r->scope.settings = r->config.settings;
	TRY(open_descriptors(r, &old_mask));
	TRY(choose_target(r, &old_mask));
	r->scope.command = buf_text(&r->description);
	TRY(config_blame(&r->config,
			 collector_open(r->database, &r->scope, &notes, &r->collector)));
	if (r->child.pid)
		child_start(&r->child);
	else
		say("sampling pid %" PRIu64 "; Ctrl-C ends the recording", r->pid);
	collect(r, &notes);
	struct error *err = collector_finish(r->collector, &last, &notes);

	summarise(r, &last, &notes);
	say_notes(&notes);
	return err;
}

int cmd_record(int argc, char **argv)
{
	struct recording r = { .child.gate = -1 };
	int failure = say_error(record(&r, argc, argv));

	child_abandon(&r.child);
	collector_free(r.collector);
	scope_release(&r.scope);
	config_release(&r.config);
	texts_release(&r.words);
	buf_release(&r.description);
	return r.code ? r.code : failure;
}
