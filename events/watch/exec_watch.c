#include "events/watch/exec_watch.h"

#include <sys/epoll.h>

#include "events/open.h"
#include "events/record/ring.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"

struct bell {
	int fd;
	struct ring ring;
};

struct doorbell {
	int epoll;
	VEC(struct bell) bells;
};

static bool add_bell(struct doorbell *doorbell, int cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.comm = 1,
					.watermark = 1,
					.wakeup_watermark = 1 };
	struct bell *bell = vec_add(
		&doorbell->bells, { .fd = perf_open(&attr, (struct perf_target){ -1, -1, cpu }) });

	return bell->fd >= 0 && ring_map(&bell->ring, bell->fd, 1) == 0 &&
	       epoll_ctl(doorbell->epoll, EPOLL_CTL_ADD, bell->fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) == 0;
}

struct doorbell *doorbell_open(void)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	struct doorbell *doorbell = ecalloc(1, sizeof(*doorbell));

	doorbell->epoll = epoll_create1(EPOLL_CLOEXEC);
	bool works = !failed(cpus_online(&cpus));

	vec_each(cpu, &cpus)
		works = works && add_bell(doorbell, *cpu);
	if (!works)
		doorbell_close(TAKE(doorbell));
	return doorbell;
}

int doorbell_fd(const struct doorbell *doorbell)
{
	return doorbell ? doorbell->epoll : -1;
}

void doorbell_clear(struct doorbell *doorbell)
{
	if (!doorbell)
		return;
	vec_each(bell, &doorbell->bells) {
		ring_skip(&bell->ring, ring_begin(&bell->ring));
		ring_end(&bell->ring);
	}
	rings_clear_readiness(doorbell->epoll);
}

void doorbell_close(struct doorbell *doorbell)
{
	if (!doorbell)
		return;
	vec_each(bell, &doorbell->bells) {
		ring_release(&bell->ring);
		fd_close(&bell->fd);
	}
	vec_release(&doorbell->bells);
	fd_close(&doorbell->epoll);
	free(doorbell);
}
