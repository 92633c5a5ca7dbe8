#include "pp/fleet/canceller.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "libbase/os/file.h"

#define TIMEOUT 10 /* seconds */

/* Any node may have got the query. The other shards stop when that node does. */
static void cancel(struct client *client)
{
	uint64_t tag = client->tag;

	client->tag = 0;
	client->timeout = TIMEOUT;
	client->is_pinned = true;
	for (client->node = 0; client->node < client->address.nodes.len; client->node++)
		error_free(client_do(
			client, "KILL QUERY WHERE query_id LIKE '" TAG_FORMAT "%%' ASYNC", tag));
}

__attribute__((noreturn)) static void watch(int socket, struct client *client)
{
	bool is_armed = false;

	setsid(); /* Ctrl-C is for the asker alone */
	dup2(socket, STDIN_FILENO);
	/* Whoever reads the asker's output must not have to wait for this process. */
	dup2(STDIN_FILENO, STDOUT_FILENO);
	dup2(STDIN_FILENO, STDERR_FILENO);
	fd_close_from(STDERR_FILENO + 1);
	while (read(STDIN_FILENO, &is_armed, sizeof(is_armed)) > 0)
		continue;
	if (is_armed)
		cancel(client);
	_exit(EXIT_SUCCESS);
}

struct error *canceller_start(struct canceller *canceller, struct client *client)
{
	int ends[2];

	if (getrandom(&client->tag, sizeof(client->tag), 0) != sizeof(client->tag) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_os(errno, "cannot prepare a query");
	scoped(fd_close) int ours = ends[0];
	scoped(fd_close) int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (!pid)
		watch(theirs, client);
	*canceller = (struct canceller){ pid, fd_take(&ours) };
	return NULL;
}

void canceller_arm(const struct canceller *canceller, bool is_armed)
{
	send(canceller->socket, &is_armed, sizeof(is_armed), MSG_NOSIGNAL);
}

void canceller_release(struct canceller *canceller)
{
	if (!canceller->pid)
		return;
	shutdown(canceller->socket, SHUT_WR);
	close(canceller->socket);
	waitpid(canceller->pid, NULL, 0);
}
