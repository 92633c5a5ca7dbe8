#include "events/record/ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t pages)
{
	size_t page = (size_t)getpagesize();
	void *memory = mmap(NULL, (pages + 1) * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return errno;
	*ring = (struct ring){ .control = memory,
			       .data = (const uint8_t *)memory + page,
			       .size = pages * page };
	return 0;
}

void ring_release(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->size + (size_t)getpagesize());
	buf_release(&ring->wrapped);
	*ring = (struct ring){ 0 };
}

void rings_clear_readiness(int epoll)
{
	struct epoll_event ready[64];

	while (epoll_wait(epoll, ready, ARRAY_LEN(ready), 0) == ARRAY_LEN(ready))
		continue;
}
