#include "utils/common/child.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "libbase/cursor.h"
#include "libbase/os/file.h"
#include "libcli/say.h"

#define CANNOT_RUN 126
#define NOT_FOUND 127
#define SIGNALLED 128

#if defined __x86_64__
#define CAN_TRAP true
#define TRAP_IN(word) ((word) >> 8 << 8 | 0xcc)
#elif defined __aarch64__
#define CAN_TRAP true
#define TRAP_IN(word) ((word) >> 32 << 32 | 0xd4200000)
#else
#define CAN_TRAP false
#define TRAP_IN(word) (word)
#endif

static int check_program(const char *path)
{
	struct stat st;

	if (stat(path, &st) != 0)
		return errno;
	return S_ISREG(st.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Returns 0 or an errno. Runs before anything is written, so that a mistyped name adds no run to
 * the database. */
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

static void open_gate(struct child *child)
{
	error_free(fd_write_all(child->gate, "\n", 1));
	fd_close(&child->gate);
}

static long trace(int request, const struct child *child, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, request, child->pid, address, data);
}

/* Waits until the child stops with SIGTRAP. Other signals are passed on to it. */
static struct error *await_trap(struct child *child, int *code)
{
	int status = 0;

	while (waitpid(child->pid, &status, 0) == child->pid && WIFSTOPPED(status)) {
		if (WSTOPSIG(status) == SIGTRAP)
			return NULL;
		trace(PTRACE_CONT, child, 0, (uint64_t)WSTOPSIG(status));
	}
	child->pid = 0;
	*code = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
	return error_failed("the command ended while it was being loaded");
}

static uint64_t entry_point(const struct child *child)
{
	scoped(free_pointer) char *path = eformat("/proc/%d/auxv", child->pid);
	scoped(buf_release) struct buf bytes = { 0 };

	error_free(file_read(AT_FDCWD, path, 1 << 16, &bytes));
	struct cursor pairs = cursor_of(&bytes);
	struct cursor first = pairs;
	/* In a 32-bit process, the first 64 bits hold both a type and its value. */
	bool is_narrow = cursor_u64(&first) > UINT32_MAX;

	while (cursor_left(&pairs)) {
		uint64_t type = is_narrow ? cursor_u32(&pairs) : cursor_u64(&pairs);
		uint64_t value = is_narrow ? cursor_u32(&pairs) : cursor_u64(&pairs);

		if (type == AT_ENTRY)
			return value;
	}
	return 0;
}

static struct error *run_to_entry(struct child *child, int *code)
{
	uint64_t entry = entry_point(child);
	uint64_t word = 0;

	if (trace(PTRACE_PEEKTEXT, child, entry, (uintptr_t)&word) != 0 ||
	    trace(PTRACE_POKETEXT, child, entry, TRAP_IN(word)) != 0)
		return error_os(errno, "cannot hold the command at its entry point");
	trace(PTRACE_CONT, child, 0, 0);
	TRY(await_trap(child, code));
	trace(PTRACE_POKETEXT, child, entry, word);
#ifdef __x86_64__
	trace(PTRACE_POKEUSER, child, offsetof(struct user_regs_struct, rip), entry);
#endif
	return NULL;
}

struct error *child_advance(struct child *child, int *code)
{
	if (child->is_traced)
		return CAN_TRAP ? run_to_entry(child, code) : NULL;
	if (trace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) != 0)
		return error_remedy(error_os(errno, "cannot hold the command to find its symbols"),
				    "allow ptrace, or start it yourself and use --pid");
	child->is_traced = true;
	open_gate(child);
	return await_trap(child, code);
}

void child_start(struct child *child)
{
	if (child->is_traced)
		trace(PTRACE_DETACH, child, 0, 0);
	else
		open_gate(child);
	child->is_traced = false;
}

bool child_has_ended(struct child *child, int *code)
{
	siginfo_t info = { 0 };

	/* The child is left unreaped, so that its CPU time can still be read from /proc. */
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
	if (!child->pid || (child->gate < 0 && !child->is_traced))
		return;
	if (child->is_traced)
		kill(child->pid, SIGKILL);
	fd_close(&child->gate);
	waitpid(child->pid, NULL, 0);
}
