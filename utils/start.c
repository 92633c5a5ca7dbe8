/* everprof start */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/settings.h"
#include "libbase/file.h"
#include "libbase/program.h"
#include "libcli/say.h"
#include "utils/commands.h"

#define READY_FD 3

static const struct cli_command command = {
	.name = "everprof start",
	.description = "Starts the daemon in the background, and returns once sampling is on. The\n"
		       "database is " DAEMON_DATABASE " unless you name another.",
	.examples =
		"  sudo everprof start\n"
		"  sudo everprof start --db /tmp/web -F 999 --cgroup system.slice/nginx.service",
};

static int spawn_daemon(char **argv, int ready, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ready, READY_FD);
	/* A pipe of the caller's that stayed open in the daemon would never reach its end. */
	posix_spawn_file_actions_addclosefrom_np(&actions, READY_FD + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	int errnum = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return errnum;
}

/* The daemon reports its own failures, on our stderr. */
static struct error *launch(int argc, char **argv, int *code)
{
	scoped(texts_release) struct texts words = { 0 };
	int ends[2];
	int status = 0;
	pid_t pid;
	char byte;

	vec_add(&words, program_path("everprofd", SBINDIR));
	texts_add(&words, "--ready-fd=%d", READY_FD);
	for (int i = 1; i < argc; i++)
		vec_add(&words, estrdup(argv[i]));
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

int cmd_start(int argc, char **argv)
{
	struct settings settings = { 0 };
	const char *database = NULL;
	const struct cli_group groups[] = {
		{ "Options", database_option, &database },
		{ "Collection", collection_options, &settings },
		{ 0 },
	};
	struct error *err = cli_parse(&command, groups, argc, argv, NULL);
	int code = EXIT_SUCCESS;

	if (!err)
		err = launch(argc, argv, &code);
	return err ? say_error(err) : code;
}
