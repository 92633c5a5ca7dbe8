#include "daemon/service/control.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/config/db_group.h"
#include "libbase/os/file.h"

#define SOCKET_NAME "control"
#define STATUS_TIMEOUT_MS 5000
#define LARGEST_PACKET 16384

/* Goes through /proc/self/fd, because the database's own path may not fit in a socket address. */
static struct sockaddr_un address_in(int db)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME, db);
	return address;
}

void control_unlink(int db)
{
	unlinkat(db, SOCKET_NAME, 0);
}

struct error *control_listen(int db, int *out)
{
	struct sockaddr_un address = address_in(db);

	control_unlink(db);
	*out = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The socket's mode, less the umask, becomes the mode of its file. Connecting needs write
	 * permission. */
	mode_t mask = umask(0);
	bool bound = *out >= 0 && fchmod(*out, CONTROL_MODE) == 0 &&
		     bind(*out, (struct sockaddr *)&address, sizeof(address)) == 0;

	umask(mask);
	if (!bound || listen(*out, SOMAXCONN) != 0)
		return error_remedy(error_os(errno, "cannot create the control socket"),
				    "keep the database on a writable local file system");
	return NULL;
}

static struct ucred peer_of(int socket)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer;
}

bool control_is_owner(int socket)
{
	uid_t uid = peer_of(socket).uid;

	return uid == 0 || uid == geteuid();
}

bool control_receive(int socket, struct buf *out)
{
	ssize_t got;

	out->len = 0;
	do
		got = recv(socket, buf_room(out, LARGEST_PACKET), LARGEST_PACKET, 0);
	while (got < 0 && errno == EINTR);
	out->len = (size_t)MAX(got, 0);
	return got > 0;
}

void control_reply(int socket, struct error *err, const struct buf *pairs)
{
	scoped(buf_release) struct buf packet = { 0 };

	buf_string(&packet, err ? "error" : "ok");
	if (err) {
		buf_string(&packet, err->text);
		buf_string(&packet, err->remedy ? err->remedy : "");
	} else if (pairs) {
		buf_put(&packet, pairs->data, pairs->len);
	}
	error_free(err);
	send(socket, packet.data, packet.len, MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct error *control_connect(int db, int *out, int *pid)
{
	struct sockaddr_un address = address_in(db);

	*out = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (*out >= 0 && connect(*out, (struct sockaddr *)&address, sizeof(address)) == 0) {
		*pid = peer_of(*out).pid;
		return NULL;
	}
	fd_close(out);
	if (errno == ENOENT || errno == ECONNREFUSED)
		return NULL;
	struct error *err = error_os(errno, "cannot reach the daemon");

	return err->errnum == EACCES
		       ? error_remedy(err, "only root and its own user may control it; try sudo")
		       : err;
}

struct error *control_call(int socket, const char *command, const char *argument, struct buf *pairs)
{
	scoped(buf_release) struct buf packet = { 0 };

	buf_string(&packet, command);
	buf_string(&packet, argument ? argument : "");
	bool sent = send(socket, packet.data, packet.len, MSG_NOSIGNAL) >= 0;

	/* Only "status" has a timeout. Other commands wait for the disk, however long that
	 * takes. */
	if (sent && streq(command, "status") &&
	    poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, STATUS_TIMEOUT_MS) == 0)
		return error_remedy(
			error_failed("the daemon (pid %d) does not answer", peer_of(socket).pid),
			"see whether it is stopped or frozen: ps -o stat,wchan -p %d",
			peer_of(socket).pid);
	if (!sent || !control_receive(socket, &packet))
		return error_remedy(error_failed("the daemon ended before it answered"),
				    "see 'everprof status' and the system log");
	struct cursor reply = cursor_of(&packet);

	if (streq(cursor_string(&reply), "ok")) {
		if (pairs)
			buf_put(pairs, reply.data + reply.at, cursor_left(&reply));
		return NULL;
	}
	struct error *err = error_failed("%s", cursor_string(&reply));
	const char *remedy = cursor_string(&reply);

	return *remedy ? error_remedy(err, "%s", remedy) : err;
}

const char *control_value(const struct buf *pairs, const char *name)
{
	for (struct cursor c = cursor_of(pairs); cursor_left(&c);) {
		bool found = streq(cursor_string(&c), name);
		const char *value = cursor_string(&c);

		if (found)
			return value;
	}
	return "";
}
