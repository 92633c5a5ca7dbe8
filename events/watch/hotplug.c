#include "events/watch/hotplug.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "libbase/os/file.h"

#define KERNEL_UEVENTS 1
#define WORD(a, b, c, d) ((a) << 24 | (b) << 16 | (c) << 8 | (d))

int hotplug_open(void)
{
	/* A uevent starts with its action. Pass only "online" and "offline", so that other devices
	 * do not wake us. */
	struct sock_filter wanted[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'n', 'l', 'i'), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'f', 'f', 'l'), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { ARRAY_LEN(wanted), wanted };
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	scoped(fd_close) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
					 NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) != 0 ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
		return -1;
	return fd_take(&fd);
}

void hotplug_clear(int fd)
{
	char byte;

	while (recv(fd, &byte, 1, 0) >= 0 || errno == ENOBUFS)
		continue;
}
