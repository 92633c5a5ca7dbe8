#include "libimage/protocol.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "libbase/clock.h"

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static struct error *await(int socket, short events, int64_t deadline)
{
	struct pollfd wanted = { .fd = socket, .events = events };
	int64_t left = deadline - clock_monotonic();

	if (left <= 0 || poll(&wanted, 1, (int)(left / MILLISECOND) + 1) == 0)
		return error_failed("the worker took too long");
	return NULL;
}

/* Sends or receives `len` bytes. `message` holds the descriptor that goes with the first byte. */
static struct error *transfer(int socket, bool sending, void *bytes, size_t len,
			      struct msghdr *message, int64_t deadline)
{
	struct iovec piece = { bytes, len };
	struct msghdr plain = { 0 };
	int flags = deadline ? MSG_DONTWAIT : 0;

	for (message = message ? message : &plain; piece.iov_len;) {
		message->msg_iov = &piece;
		message->msg_iovlen = 1;
		ssize_t moved = sending ? sendmsg(socket, message, flags | MSG_NOSIGNAL)
					: recvmsg(socket, message, flags | MSG_CMSG_CLOEXEC);

		message->msg_iov = NULL;
		if (moved > 0) {
			piece.iov_base = (char *)piece.iov_base + moved;
			piece.iov_len -= (size_t)moved;
			message = &plain;
		} else if (moved < 0 && errno == EAGAIN) {
			TRY(await(socket, sending ? POLLOUT : POLLIN, deadline));
		} else if (moved == 0 || errno != EINTR) {
			return error_failed("the worker ended unexpectedly");
		}
	}
	return NULL;
}

struct error *message_send(int socket, uint32_t code, const struct buf *body, int fd,
			   int64_t deadline)
{
	uint32_t header[2] = { code, (uint32_t)body->len };
	union descriptor_space space = { 0 };
	struct msghdr message = { .msg_control = &space, .msg_controllen = sizeof(space) };

	if (body->len > LARGEST_MESSAGE)
		return error_failed("a message to or from the worker is too large");
	space.header.cmsg_level = SOL_SOCKET;
	space.header.cmsg_type = SCM_RIGHTS;
	space.header.cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
	TRY(transfer(socket, true, header, sizeof(header), fd >= 0 ? &message : NULL, deadline));
	return transfer(socket, true, body->data, body->len, NULL, deadline);
}

struct error *message_receive_up_to(int socket, size_t largest, uint32_t *code, struct buf *body,
				    int *fd, int64_t deadline)
{
	uint32_t header[2] = { 0 };
	union descriptor_space space = { 0 };
	struct msghdr message = { .msg_control = &space, .msg_controllen = sizeof(space) };

	TRY(transfer(socket, false, header, sizeof(header), fd ? &message : NULL, deadline));
	if (fd && message.msg_controllen && space.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
	if (header[1] > MIN(largest, LARGEST_MESSAGE))
		return error_corrupt("a message to or from the worker is too large");
	*code = header[0];
	body->len = 0;
	TRY(transfer(socket, false, buf_room(body, header[1]), header[1], NULL, deadline));
	body->len = header[1];
	return NULL;
}
