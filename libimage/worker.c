#include "libimage/worker.h"

#include <elf.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/program.h"
#include "libbase/text/text.h"

#define PROGRAM "everprof-worker"
#define LEAN_PROGRAM PROGRAM "-lean"
#define TIMEOUT (60 * SECOND)
#define TIMEOUT_TO_END_MS 2000

int worker_spawn(char *path, int socket, int *pid)
{
	char *argv[] = { path, NULL };
	char *envp[2] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	/* The rest of the environment may hold secrets. */
	for (char **variable = environ; *variable; variable++) {
		if (text_after(*variable, "LD_LIBRARY_PATH="))
			envp[0] = *variable;
	}
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID); /* away from the terminal */
	int errnum = posix_spawn(pid, path, &actions, &attributes, argv, envp);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return errnum;
}

static worker_spawner *spawner = worker_spawn;

void worker_set_spawner(worker_spawner *other)
{
	spawner = other;
}

static bool prefers_lean;

void worker_forgo_disassembly(void)
{
#ifdef __x86_64__ /* elsewhere, nearly every file needs libbfd */
	prefers_lean = true;
#endif
}

static bool is_for_x86_64(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB && le16toh(header.e_machine) == EM_X86_64;
}

void worker_fit(struct worker *worker, int fd)
{
	worker->needs_libbfd = prefers_lean && (worker->needs_libbfd || !is_for_x86_64(fd));
	if (worker->is_lean && worker->needs_libbfd)
		worker_stop(worker);
}

static struct error *start(struct worker *worker)
{
	worker->is_lean = prefers_lean && !worker->needs_libbfd;
	scoped(free_pointer) char *path =
		program_path(worker->is_lean ? LEAN_PROGRAM : PROGRAM, LIBEXECDIR);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_os(errno, "cannot start %s", path);
	int errnum = spawner(path, ends[1], &worker->pid);

	close(ends[1]);
	worker->control = ends[0];
	if (!errnum)
		return NULL;
	worker->pid = 0;
	close(ends[0]);
	return error_remedy(error_os(errnum, "cannot start %s", path),
			    "install Everprof whole, with 'make install'");
}

void worker_prepare(struct worker *worker)
{
	if (!worker->pid)
		error_free(start(worker)); /* a call tries again, and reports it */
}

static const struct buf empty;

/* The child gets two thirds of the memory. The rest holds a reply and what is decoded from it. */
static struct error *start_child(struct worker *worker, int64_t deadline)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_os(errno, "cannot reach the worker");
	scoped(fd_close) int theirs = ends[1];

	worker->socket = ends[0];
	worker->has_child = true;
	return message_send(worker->control,
			    (uint32_t)MIN(worker->memory / 3 * 2 >> 10, UINT32_MAX), &empty, theirs,
			    deadline);
}

/* The worker never writes to `control`, so a readable socket means that it has ended. */
static bool has_ended(const struct worker *worker, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = worker->control, .events = POLLIN }, 1, timeout_ms) > 0;
}

struct error *worker_call(struct worker *worker, enum request request, const struct buf *body,
			  int fd, struct cursor *reply)
{
	int64_t deadline = clock_monotonic() + (worker->timeout ? worker->timeout : TIMEOUT);
	uint32_t code = REPLY_REFUSED;

	if (worker->pid && !worker->has_child && has_ended(worker, 0)) /* killed while idle */
		worker_stop(worker);
	if (!worker->pid)
		TRY(start(worker));
	struct error *err = worker->has_child ? NULL : start_child(worker, deadline);

	if (!err)
		err = message_send(worker->socket, request, body ? body : &empty, fd, deadline);
	if (!err)
		err = message_receive_up_to(worker->socket,
					    worker->memory ? worker->memory / 6 : LARGEST_MESSAGE,
					    &code, &worker->reply, NULL, deadline);
	if (err) {
		err->kind = ERROR_FAILED;
		worker->deaths += clock_monotonic() < deadline;
		worker_stop(worker);
		return err;
	}
	*reply = cursor_of(&worker->reply);
	return code == REPLY_DONE ? NULL : error_corrupt("%.300s", cursor_string(reply));
}

void worker_forget(struct worker *worker)
{
	buf_release(&worker->reply);
	if (worker->has_child)
		close(worker->socket);
	worker->has_child = false;
}

void worker_dismiss(struct worker *worker)
{
	worker_forget(worker);
	if (worker->pid)
		shutdown(worker->control, SHUT_WR);
}

void worker_stop(struct worker *worker)
{
	worker_dismiss(worker);
	if (!worker->pid)
		return;
	/* Let the worker reap its child, whose CPU time then counts as ours. */
	has_ended(worker, TIMEOUT_TO_END_MS);
	close(worker->control);
	/* Without CAP_KILL the signal is refused, but a healthy worker exits when the socket
	 * closes. */
	kill(worker->pid, SIGKILL);
	while (waitpid(worker->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	worker->pid = 0;
}

struct error *worker_check(void)
{
	scoped(worker_stop) struct worker worker = { 0 };
	struct cursor reply;
	struct error *err = worker_call(&worker, REQUEST_PING, NULL, -1, &reply);

	if (err && !err->remedy)
		return error_remedy(
			error_wrap(err, "cannot use %s", worker.is_lean ? LEAN_PROGRAM : PROGRAM),
			"it needs its shared libraries and a kernel with seccomp filters; and under root, CAP_SETUID and CAP_SETGID, to become nobody");
	return err;
}
