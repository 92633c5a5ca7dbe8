#include "events/watch/exec_watch.h"

#include <sys/epoll.h>

#include "events/open.h"
#include "events/record/ring.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"

struct cpu_ring {
	int fd;
	struct ring ring;
};

struct exec_watch {
	int epoll;
	VEC(struct cpu_ring) cpu_rings;
};

static bool add_cpu(struct exec_watch *exec_watch, int cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.comm = 1,
					.watermark = 1,
					.wakeup_watermark = 1 };
	struct cpu_ring *cpu_ring =
		vec_add(&exec_watch->cpu_rings,
			{ .fd = perf_open(&attr, (struct perf_target){ -1, -1, cpu }) });

	return cpu_ring->fd >= 0 && ring_map(&cpu_ring->ring, cpu_ring->fd, 1) == 0 &&
	       epoll_ctl(exec_watch->epoll, EPOLL_CTL_ADD, cpu_ring->fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) == 0;
}

struct exec_watch *exec_watch_open(void)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	struct exec_watch *exec_watch = ecalloc(1, sizeof(*exec_watch));

	exec_watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	bool works = !failed(cpus_online(&cpus));

	vec_each(cpu, &cpus)
		works = works && add_cpu(exec_watch, *cpu);
	if (!works)
		exec_watch_close(TAKE(exec_watch));
	return exec_watch;
}

int exec_watch_fd(const struct exec_watch *exec_watch)
{
	return exec_watch ? exec_watch->epoll : -1;
}

void exec_watch_clear(struct exec_watch *exec_watch)
{
	if (!exec_watch)
		return;
	vec_each(cpu_ring, &exec_watch->cpu_rings) {
		ring_skip(&cpu_ring->ring, ring_begin(&cpu_ring->ring));
		ring_end(&cpu_ring->ring);
	}
	rings_clear_readiness(exec_watch->epoll);
}

void exec_watch_close(struct exec_watch *exec_watch)
{
	if (!exec_watch)
		return;
	vec_each(cpu_ring, &exec_watch->cpu_rings) {
		ring_release(&cpu_ring->ring);
		fd_close(&cpu_ring->fd);
	}
	vec_release(&exec_watch->cpu_rings);
	fd_close(&exec_watch->epoll);
	free(exec_watch);
}
