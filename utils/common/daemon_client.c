#include "utils/common/daemon_client.h"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include "daemon/config/options.h"
#include "libbase/os/file.h"
#include "libbase/os/program.h"
#include "libbase/os/task.h"
#include "libcli/say.h"
#include "libdb/format/manifest.h"
#include "libdb/read/path.h"

#define READY_FD 3
#define LONGEST_PAUSE_MS 1000 /* the growing pauses add up to about 2 s */

struct error *daemon_client_open(const char *option, struct daemon_client *out)
{
	out->database = database_path(option, DAEMON_DATABASE);
	struct error *err = db_open_directory(out->database, &out->dir);

	if (!err)
		return control_connect(out->dir, &out->socket, &out->pid);
	/* A daemon whose manifest was deleted must stay reachable, because it can rewrite the
	 * manifest. */
	if (err->kind == ERROR_CORRUPT) {
		out->dir = open(out->database, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (!failed(control_connect(out->dir, &out->socket, &out->pid)) && out->socket >= 0)
			error_free(TAKE(err));
	}
	return err;
}

struct error *daemon_client_open_running(const char *option, struct daemon_client *out)
{
	TRY(daemon_client_open(option, out));
	if (out->socket < 0)
		return error_remedy(error_failed("no daemon is running on %s", out->database),
				    "'everprof start' starts one; reports work without it");
	return NULL;
}

void daemon_client_close(struct daemon_client *client)
{
	fd_close(&client->socket);
	fd_close(&client->dir);
}

static int spawn_daemon(char **argv, int ready, pid_t *pid)
{
	scoped(texts_release) struct texts open_files = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ready, READY_FD);
	/* If the daemon inherited one of the caller's pipes, its reader would never see EOF. */
	dir_list_sorted(AT_FDCWD, "/proc/self/fd", &open_files);
	vec_each(name, &open_files) {
		int fd = (int)strtol(*name, NULL, 10);

		if (fd > READY_FD)
			posix_spawn_file_actions_addclose(&actions, fd);
	}
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	int errnum = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return errnum;
}

struct error *daemon_client_launch(char *const *options, size_t count, int *code)
{
	scoped(texts_release) struct texts words = { 0 };
	int ends[2];
	int status = 0;
	pid_t pid;
	char byte;

	vec_add(&words, program_path("everprofd", SBINDIR));
	texts_add(&words, "--ready-fd=%d", READY_FD);
	for (size_t i = 0; i < count; i++)
		vec_add(&words, estrdup(options[i]));
	vec_add(&words, NULL);
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_os(errno, "cannot start the daemon");
	scoped(fd_close) int ready = ends[0];
	int errnum = spawn_daemon(words.at, ends[1], &pid);

	close(ends[1]);
	if (errnum)
		return error_remedy(error_os(errnum, "cannot start %s", words.at[0]),
				    "install Everprof whole, with 'make install'");
	if (read(ready, &byte, 1) == 1)
		return NULL;
	waitpid(pid, &status, 0);
	if (WIFSIGNALED(status))
		return error_failed("the daemon died at its start: %s",
				    strsignal(WTERMSIG(status)));
	*code = WEXITSTATUS(status) == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	return NULL;
}

/* Returns true if the process is still running, or is a zombie that init has yet to reap. Zombies
 * of other parents do not count: the parent may be waiting for us before it reaps the daemon. */
static bool lingers(int pid)
{
	struct task_stat stat;

	return task_stat_read((uint32_t)pid, false, &stat) &&
	       (stat.state != 'Z' || stat.parent == 1);
}

struct error *daemon_client_stop(const struct daemon_client *client)
{
	char byte;
	struct error *err = control_call(client->socket, "stop", NULL, NULL);

	while (read(client->socket, &byte, 1) > 0) /* EOF comes when the daemon exits */
		continue;
	for (int pause = 1; pause < LONGEST_PAUSE_MS && lingers(client->pid);
	     pause += pause / 2 + 1)
		poll(NULL, 0, pause);
	return err;
}
