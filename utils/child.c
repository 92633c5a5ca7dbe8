#include "utils/child.h"

#include <sys/wait.h>

#include "libbase/file.h"
#include "libcli/say.h"

#define CANNOT_RUN 126
#define NOT_FOUND 127
#define SIGNALLED 128

static int check_program(const char *path)
{
	struct stat st;

	if (stat(path, &st) != 0)
		return errno;
	return S_ISREG(st.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Before anything is written, so that a mistyped name adds no run. */
static int find_program(const char *name)
{
	scoped(free_pointer) char *dirs =
		estrdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
	int errnum = ENOENT;

	if (strchr(name, '/') || !*name)
		return check_program(name);
	for (char *rest = dirs, *dir; errnum && (dir = strsep(&rest, ":"));) {
		scoped(free_pointer) char *path = eformat("%s/%s", *dir ? dir : ".", name);
		int found = check_program(path);

		if (!found || (found == EACCES && access(path, F_OK) == 0))
			errnum = found;
	}
	return errnum;
}

static struct error *cannot_run(int errnum, const char *name, int *code)
{
	*code = errnum == ENOENT ? NOT_FOUND : CANNOT_RUN;
	return error_remedy(
		error_os(errnum, "cannot run %s", name),
		errnum == ENOENT ? "check its name and PATH; a program in this directory needs ./"
				 : "check that it is a program, and that you may execute it");
}

struct error *child_prepare(char **argv, const sigset_t *mask, struct child *out, int *code)
{
	int errnum = find_program(argv[0]);
	int ends[2];
	char go;

	if (errnum)
		return cannot_run(errnum, argv[0], code);
	if (pipe2(ends, O_CLOEXEC) != 0 || (out->pid = fork()) < 0) {
		out->pid = 0;
		return error_os(errno, "cannot start %s", argv[0]);
	}
	close(ends[!out->pid]);
	if (out->pid) {
		out->gate = ends[1];
		return NULL;
	}
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (read(ends[0], &go, 1) == 1) {
		execvp(argv[0], argv);
		say_error(cannot_run(errno, argv[0], code));
	}
	_exit(*code);
}

void child_start(struct child *child)
{
	error_free(fd_write_all(child->gate, "\n", 1));
	fd_close(&child->gate);
}

bool child_has_ended(struct child *child, int *code)
{
	siginfo_t info = { 0 };

	/* It is left unreaped, so that /proc still tells its CPU time. */
	if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
	    !info.si_pid)
		return false;
	*code = info.si_status + (info.si_code == CLD_EXITED ? 0 : SIGNALLED);
	child->ended = child->pid;
	child->pid = 0;
	return true;
}

void child_abandon(struct child *child)
{
	if (child->ended)
		waitpid(child->ended, NULL, 0);
	if (!child->pid || child->gate < 0)
		return;
	fd_close(&child->gate);
	waitpid(child->pid, NULL, 0);
}
