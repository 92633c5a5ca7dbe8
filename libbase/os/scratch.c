#include "libbase/os/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/os/file.h"

struct scratch {
	char *path;
	int cleaner_pid, pipe_fd;
};

static VEC(struct scratch) made;

/* Removes `path` once the pipe closes, which happens when the parent ends, even by SIGKILL. */
__attribute__((noreturn)) static void clear_up_after(int pipe_fd, const char *path)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	dup2(pipe_fd, STDIN_FILENO);
	fd_close_from(STDOUT_FILENO);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
	_exit(failed(tree_remove(AT_FDCWD, path)));
}

static void remove_all(void)
{
	vec_each(scratch, &made) {
		close(scratch->pipe_fd);
		waitpid(scratch->cleaner_pid, NULL, 0);
	}
}

const char *scratch_parent(void)
{
	const char *asked = getenv("TMPDIR");

	return asked && *asked ? asked : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

struct error *scratch_directory(const char **out)
{
	const char *parent = scratch_parent();
	scoped(free_pointer) char *path = eformat("%s/everprof-XXXXXX", parent);
	int ends[2];

	if (!mkdtemp(path))
		return error_remedy(error_os(errno, "cannot make a directory in %s", parent),
				    "set TMPDIR to a writable directory with free space");
	int cleaner_pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (cleaner_pid < 0) {
		struct error *err = error_os(errno, "cannot start a process");

		rmdir(path);
		return err;
	}
	if (!cleaner_pid)
		clear_up_after(ends[0], path);
	close(ends[0]);
	if (!made.len)
		atexit(remove_all);
	*out = vec_add(&made, { TAKE(path), cleaner_pid, ends[1] })->path;
	return NULL;
}
