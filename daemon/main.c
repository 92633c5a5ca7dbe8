/* everprofd: samples the machine until it is told to stop. */
#include <signal.h>
#include <sys/signalfd.h>

#include "daemon/control.h"
#include "daemon/health.h"
#include "daemon/privileges.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libcli/say.h"

enum {
	SIGNALS = COLLECTOR_SLOTS,
	LISTENER,
	FIRST_CLIENT,
	SLOTS = FIRST_CLIENT + 16
};

struct daemon {
	const char *database;
	uint64_t ready_fd;
	struct scope scope;
	struct collector *collector;
	struct pollfd fds[SLOTS];
	int listener;
	int64_t started;
	bool stopping;
	VEC(int) awaiting_stop;
};

static const struct cli_command command = {
	.name = "everprofd",
	.description =
		"Samples the whole machine into a database, in the foreground, until SIGTERM or\n"
		"'everprof stop'. 'everprof start' runs it in the background.",
	.examples = "  everprofd\n"
		    "  everprofd --db /tmp/web --cgroup /sys/fs/cgroup/system.slice/nginx.service",
};

static const struct cli_option own_options[] = {
	/* For `everprof start`: write a byte here once sampling is on, then leave the terminal. */
	{ "ready-fd", 0, "FD", cli_count, offsetof(struct daemon, ready_fd), NULL },
	{ 0 },
};

static void answer_flush(void *context, struct error *err)
{
	scoped(free_pointer) int *client = context;

	if (err)
		err = error_remedy(error_wrap(err, "the samples were not stored"),
				   "make room on the database's file system, or make it writable");
	control_reply(*client, err, NULL);
	close(*client);
}

/* Takes over the client. */
static void serve(struct daemon *daemon, int socket)
{
	scoped(fd_close) int client = socket;
	scoped(buf_release) struct buf packet = { 0 };
	scoped(buf_release) struct buf pairs = { 0 };

	if (!control_receive(client, &packet))
		return;
	struct cursor request = cursor_of(&packet);
	const char *name = cursor_string(&request);

	if (streq(name, "status")) {
		health_report(daemon->collector, daemon->started, &pairs);
		control_reply(client, NULL, &pairs);
	} else if (streq(name, "flush") || streq(name, "mark")) {
		int *waiting = ecalloc(1, sizeof(*waiting));

		*waiting = fd_take(&client);
		collector_flush(daemon->collector, cursor_string(&request),
				(struct completion){ answer_flush, waiting });
	} else if (streq(name, "reset")) {
		control_reply(client, collector_reset(daemon->collector), NULL);
	} else if (streq(name, "stop")) {
		vec_add(&daemon->awaiting_stop, fd_take(&client));
		daemon->stopping = true;
	} else {
		control_reply(
			client,
			error_remedy(error_failed("the running daemon does not know '%s'", name),
				     "restart it, so that it is of the same version as everprof"),
			NULL);
	}
}

static void on_signal(struct daemon *daemon)
{
	struct signalfd_siginfo info;

	if (read(daemon->fds[SIGNALS].fd, &info, sizeof(info)) == sizeof(info))
		daemon->stopping |= info.ssi_signo != SIGHUP;
}

static void run_once(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };
	struct pollfd *fds = daemon->fds;
	struct pollfd *vacant = NULL;

	for (size_t i = FIRST_CLIENT; i < SLOTS; i++)
		vacant = fds[i].fd < 0 ? &fds[i] : vacant;
	fds[LISTENER].fd = vacant ? daemon->listener : -1;
	collector_run(daemon->collector, fds, SLOTS, &notes);
	say_notes(&notes);
	/* Nobody could reach it any more, or read what it stores. */
	daemon->stopping |= collector_status(daemon->collector).orphaned;
	if (fds[SIGNALS].revents)
		on_signal(daemon);
	for (size_t i = FIRST_CLIENT; i < SLOTS; i++) {
		if (fds[i].revents)
			serve(daemon, fd_take(&fds[i].fd));
	}
	if (vacant && fds[LISTENER].revents)
		vacant->fd = control_accept(daemon->listener);
}

static struct error *catch_signals(struct daemon *daemon)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGHUP);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size is one more kind of full disk */
	signal(SIGCHLD, SIG_DFL);
	daemon->fds[SIGNALS].fd = signalfd(-1, &caught, SFD_CLOEXEC);
	return daemon->fds[SIGNALS].fd < 0 ? error_os(errno, "cannot catch signals") : NULL;
}

static void leave_terminal(int ready)
{
	scoped(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	say_to_syslog();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null >= 0; fd++)
		dup2(null, fd);
	if (chdir("/") != 0)
		say("cannot leave the working directory");
	error_free(fd_write_all(ready, "\n", 1));
	close(ready);
}

static struct error *start(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };

	memory_prefer_reuse();
	privileges_reduce();
	TRY(catch_signals(daemon));
	TRY(collector_open(daemon->database, &daemon->scope, &notes, &daemon->collector));
	TRY(control_listen(collector_directory(daemon->collector), &daemon->listener));
	struct collector_status status = collector_status(daemon->collector);
	scoped(free_pointer) char *summary = health_summary(&status);

	daemon->started = clock_monotonic();
	say("sampling %s into %s, as pid %d", summary, daemon->database, getpid());
	say_notes(&notes);
	if (daemon->ready_fd)
		leave_terminal((int)daemon->ready_fd);
	return NULL;
}

static struct error *stop(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };
	struct collector_status last;
	struct error *err = collector_finish(daemon->collector, &last, &notes);

	say_notes(&notes);
	control_unlink(collector_directory(daemon->collector));
	collector_free(TAKE(daemon->collector));
	/* The clients stay connected, to see this process end. */
	vec_each(client, &daemon->awaiting_stop)
		control_reply(*client,
			      err ? error_remedy(error_failed("%s", err->text), "%s", err->remedy)
				  : NULL,
			      NULL);
	return err;
}

static struct error *run(struct daemon *daemon, int argc, char **argv)
{
	const struct cli_group groups[] = {
		{ "Options", database_option, &daemon->database },
		{ "", own_options, daemon },
		{ "Collection", collection_options, &daemon->scope.settings },
		{ 0 },
	};

	for (size_t i = SIGNALS; i < SLOTS; i++)
		daemon->fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	TRY(cli_parse(&command, groups, argc, argv, NULL));
	daemon->database = database_path(daemon->database, DAEMON_DATABASE);
	TRY(start(daemon));
	while (!daemon->stopping)
		run_once(daemon);
	return stop(daemon);
}

int main(int argc, char **argv)
{
	struct daemon daemon = { .scope.kind = SCOPE_MACHINE, .listener = -1 };
	int code = say_error(run(&daemon, argc, argv));

	collector_free(daemon.collector);
	scope_release(&daemon.scope);
	vec_release(&daemon.awaiting_stop);
	return code;
}
