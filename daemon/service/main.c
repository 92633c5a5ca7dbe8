/* everprofd: samples the machine until it is told to stop. */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "daemon/config/file.h"
#include "daemon/service/control.h"
#include "daemon/service/privileges.h"
#include "daemon/service/reload.h"
#include "daemon/service/sd_notify.h"
#include "daemon/service/status.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libcli/say.h"
#include "libdb/read/path.h"

enum {
	SIGNALS = COLLECTOR_SLOTS,
	WATCHDOG,
	RELOADED,
	LISTENER,
	FIRST_CLIENT,
	SLOTS = FIRST_CLIENT + 16
};

struct daemon {
	const char *database;
	uint64_t ready_fd;
	struct settings command_line;
	struct texts pinned; /* paths of the command line that were made absolute */
	struct config config;
	struct target target;
	struct collector *collector;
	struct reloader reloader;
	struct pollfd fds[SLOTS];
	int listener;
	struct daemon_status daemon_status;
	bool stopping;
	bool has_stuck_thread;
	VEC(int) awaiting_stop;
};

static const struct cli_command command = {
	.name = "everprofd",
	.description =
		"Samples the whole machine into a database, in the foreground, until SIGTERM or\n"
		"'everprof stop'. 'everprof start' runs it in the background. SIGHUP has it read\n"
		"its configuration file again.",
	.examples = "  everprofd\n"
		    "  everprofd --db /tmp/web --cgroup /sys/fs/cgroup/system.slice/nginx.service",
};

static const struct cli_option own_options[] = {
	/* For `everprof start`: write a byte here once sampling is on, then leave the terminal. */
	{ "ready-fd", 0, "FD", cli_count, offsetof(struct daemon, ready_fd), NULL },
	/* For opcontrol. */
	{ "paused", 0, NULL, cli_flag, offsetof(struct daemon, target.starts_paused), NULL },
	{ "label", 0, "TEXT", cli_text, offsetof(struct daemon, target.command), NULL },
	{ 0 },
};

/* Takes over the client, for an answer that comes later. */
static int *keep_waiting(int *client)
{
	int *waiting = ecalloc(1, sizeof(*waiting));

	*waiting = fd_take(client);
	return waiting;
}

static void answer(void *waiting, struct error *err)
{
	scoped(free_pointer) int *client = waiting;

	control_reply(*client, err, NULL);
	close(*client);
}

static void answer_flush(void *waiting, struct error *err)
{
	if (err)
		err = error_remedy(error_wrap(err, "the samples were not stored"),
				   "make room on the database's file system, or make it writable");
	answer(waiting, err);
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
		status_report(daemon->collector, &daemon->daemon_status, &pairs);
		control_reply(client, NULL, &pairs);
	} else if (!control_is_owner(client)) {
		control_reply(
			client,
			error_remedy(
				error_os(EACCES, "cannot %.20s", name),
				"the database's group may read it and ask for the status, but not control the daemon; try sudo"),
			NULL);
	} else if (streq(name, "flush") || streq(name, "mark")) {
		collector_flush(daemon->collector, cursor_string(&request),
				(struct completion){ answer_flush, keep_waiting(&client) });
	} else if (streq(name, "pause") || streq(name, "resume")) {
		collector_pause(daemon->collector, streq(name, "pause"));
		control_reply(client, NULL, NULL);
	} else if (streq(name, "reset")) {
		collector_reset(daemon->collector,
				(struct completion){ answer, keep_waiting(&client) });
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

/* Says what is being sampled, also to the service manager. */
static void announce(struct daemon *daemon, const char *lead)
{
	struct collector_status status = collector_status(daemon->collector);
	scoped(free_pointer) char *summary = status_summary(&status);

	daemon->daemon_status.config = daemon->config.path;
	say("%s %s into %s, as pid %d", lead, summary, daemon->database, getpid());
	notify("READY=1\nSTATUS=sampling %.*s", (int)strcspn(summary, "\n"), summary);
}

static void end_reload(struct daemon *daemon, struct error *err)
{
	daemon->daemon_status.reloads++;
	free(TAKE(daemon->daemon_status.config_error));
	if (!err)
		return;
	daemon->daemon_status.config_error =
		eformat("%.1000s%s%.1000s", err->text, err->remedy ? "; " : "",
			err->remedy ? err->remedy : "");
	say_error(error_prefix(err, "keeping the old settings"));
	notify("READY=1\nSTATUS=keeping the old settings: see 'everprof status'");
}

static void reload(struct daemon *daemon)
{
	notify("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_monotonic() / 1000);
	struct error *err = reloader_start(&daemon->reloader);

	if (err)
		end_reload(daemon, err);
}

static void on_reloaded(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };
	struct error *err = reloader_finish(&daemon->reloader, &notes);

	if (!err)
		announce(daemon, "reloaded: sampling");
	say_notes(&notes);
	end_reload(daemon, err);
}

static void on_signal(struct daemon *daemon)
{
	struct signalfd_siginfo info;

	if (read(daemon->fds[SIGNALS].fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGHUP)
		reload(daemon);
	else
		daemon->stopping = true;
}

/* Returns a free slot, or else the slot of a client that may only read. Such clients must not lock
 * the owner out by staying silent. */
static struct pollfd *slot_for_client(struct daemon *daemon)
{
	struct pollfd *end = daemon->fds + SLOTS;

	for (struct pollfd *slot = daemon->fds + FIRST_CLIENT; slot < end; slot++) {
		if (slot->fd < 0)
			return slot;
	}
	for (struct pollfd *slot = daemon->fds + FIRST_CLIENT; slot < end; slot++) {
		if (!control_is_owner(slot->fd))
			return slot;
	}
	return NULL;
}

static void run_once(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };
	struct pollfd *fds = daemon->fds;
	struct pollfd *vacant = slot_for_client(daemon);

	fds[LISTENER].fd = vacant ? daemon->listener : -1;
	collector_run(daemon->collector, fds, SLOTS, &notes);
	say_notes(&notes);
	/* Stop if the database was deleted: nobody could reach the daemon, or read what it
	 * stores. */
	daemon->stopping |= collector_status(daemon->collector).orphaned;
	if (fds[SIGNALS].revents)
		on_signal(daemon);
	if (fds[RELOADED].revents)
		on_reloaded(daemon);
	if (fds[WATCHDOG].revents)
		notify_watchdog_feed(fds[WATCHDOG].fd);
	for (size_t i = FIRST_CLIENT; i < SLOTS; i++) {
		if (fds[i].revents)
			serve(daemon, fd_take(&fds[i].fd));
	}
	if (vacant && fds[LISTENER].revents) {
		fd_close(&vacant->fd);
		vacant->fd = accept4(daemon->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	}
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

/* Makes a path absolute, so that a reload still finds it after the daemon has left its working
 * directory. */
static void pin_path(struct daemon *daemon, const char **given, const char *absolute)
{
	if (*given && absolute)
		*given = *vec_add(&daemon->pinned, estrdup(absolute));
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

	if (daemon->ready_fd)
		unsetenv("NOTIFY_SOCKET"); /* it is meant for whoever ran `everprof start` */
	memory_prefer_reuse();
	privileges_reduce();
	TRY(catch_signals(daemon));
	TRY(config_load(&daemon->command_line, true, &daemon->config));
	daemon->target.settings = daemon->config.settings;
	TRY(config_blame(&daemon->config, collector_open(daemon->database, &daemon->target, &notes,
							 &daemon->collector)));
	TRY(control_listen(collector_directory(daemon->collector), &daemon->listener));
	pin_path(daemon, &daemon->command_line.config, daemon->config.path);
	pin_path(daemon, &daemon->command_line.cgroup, daemon->target.cgroup_dir);
	daemon->fds[WATCHDOG].fd = notify_watchdog_open();
	daemon->reloader = (struct reloader){ .command_line = &daemon->command_line,
					      .collector = daemon->collector,
					      .config = &daemon->config };
	daemon->fds[RELOADED].fd = reloader_open(&daemon->reloader);
	daemon->daemon_status.started = clock_monotonic();
	announce(daemon, "sampling");
	say_notes(&notes);
	if (daemon->ready_fd)
		leave_terminal((int)daemon->ready_fd);
	return NULL;
}

static struct error *stop(struct daemon *daemon)
{
	scoped(texts_release) struct texts notes = { 0 };
	struct collector_status last;

	notify("STOPPING=1");
	daemon->has_stuck_thread = !reloader_close(&daemon->reloader);
	struct error *err = collector_finish(daemon->collector, &last, &notes);

	say_notes(&notes);
	control_unlink(collector_directory(daemon->collector));
	daemon->has_stuck_thread =
		!collector_free(TAKE(daemon->collector), daemon->has_stuck_thread);
	/* The clients stay connected, to see this process end. */
	vec_each(client, &daemon->awaiting_stop) {
		control_reply(*client,
			      err ? error_remedy(error_failed("%s", err->text), "%s", err->remedy)
				  : NULL,
			      NULL);
		if (daemon->has_stuck_thread)
			close(*client);
	}
	return err;
}

static struct error *run(struct daemon *daemon, int argc, char **argv)
{
	const struct cli_group groups[] = {
		{ "Options", database_option, &daemon->database },
		{ "", own_options, daemon },
		{ "Collection", collection_options, &daemon->command_line },
		{ 0 },
	};

	for (size_t i = SIGNALS; i < SLOTS; i++)
		daemon->fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	TRY(cli_parse(&command, groups, argc, argv, NULL));
	daemon->database = database_path(daemon->database, DAEMON_DATABASE);
	TRY(db_refuse_fleet(daemon->database));
	TRY(start(daemon));
	while (!daemon->stopping)
		run_once(daemon);
	return stop(daemon);
}

int main(int argc, char **argv)
{
	/* This struct is on the heap. On the stack it would fill a sample's stack copy, and cut the
	 * daemon's own call chains short. */
	scoped(free_pointer) struct daemon *daemon = ecalloc(1, sizeof(*daemon));

	daemon->target.kind = TARGET_MACHINE;
	daemon->listener = -1;
	int code = say_error(run(daemon, argc, argv));

	/* That thread may wake at any moment, so nothing more is freed and no exit handler runs. */
	if (daemon->has_stuck_thread)
		_exit(code);
	collector_free(daemon->collector, false);
	target_release(&daemon->target);
	config_release(&daemon->config);
	texts_release(&daemon->pinned);
	free(daemon->daemon_status.config_error);
	vec_release(&daemon->awaiting_stop);
	return code;
}
