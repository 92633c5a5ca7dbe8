#include "events/open.h"

#include <sched.h>
#include <sys/syscall.h>

#include "events/features.h"
#include "events/pmu.h"
#include "events/ring.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"

#define GENERIC_CONFIG ((UINT64_C(1) << PERF_PMU_TYPE_SHIFT) - 1)

void perf_describe(const struct event *event, const struct encoding *encoding, bool user_only,
		   struct perf_event_attr *attr)
{
	unsigned levels = event->modifiers & (ONLY_USER | ONLY_KERNEL);
	unsigned worlds = event->modifiers & (ONLY_HOST | ONLY_GUESTS);

	/* The kernel's own writes, as when exec clears a page, are not the program's. */
	if (!levels && (user_only || event_watches_process(event)))
		levels = ONLY_USER;
	attr->type = encoding->type;
	attr->config = encoding->config[0];
	attr->config1 = encoding->config[1];
	attr->config2 = encoding->config[2];
	attr->bp_type = event->access;
	attr->exclude_user = levels == ONLY_KERNEL;
	attr->exclude_kernel = levels == ONLY_USER;
	attr->exclude_hv = levels && !(worlds & ONLY_HOST);
	/* AMD's precise events refuse to see guests. */
	attr->exclude_guest = worlds == ONLY_HOST || (!worlds && event->precise);
	attr->exclude_host = worlds == ONLY_GUESTS;
	attr->exclude_idle = event->kind == EVENT_TIMER || (event->modifiers & NOT_IDLE);
	attr->pinned = (event->modifiers & PINNED) != 0;
	attr->precise_ip = event->precise & 3;
	attr->remove_on_exec = event->is_placed;
}

/* Gives up one thing that a PMU may have refused. */
static bool settle_for_less(struct perf_event_attr *attr, const struct perf_event_attr *wanted)
{
	bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	if (errno != EINVAL && errno != EOPNOTSUPP && errno != ENOENT)
		return false;
	if (attr->exclude_guest && attr->precise_ip) {
		attr->exclude_guest = 0;
	} else if (attr->precise_ip) {
		attr->precise_ip = (attr->precise_ip - 1U) & 3;
		attr->exclude_guest = attr->precise_ip && wanted->exclude_guest;
	} else if (is_generic && attr->config > GENERIC_CONFIG) {
		/* Before Linux 6.6, Arm's kernel chooses the type of core by the CPU alone. */
		attr->config &= GENERIC_CONFIG;
		attr->precise_ip = wanted->precise_ip;
	} else {
		return false;
	}
	return true;
}

int perf_open_in_group(struct perf_event_attr *attr, struct perf_target target, int leader)
{
	bool by_cgroup = target.cgroup >= 0;
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	long fd;

	attr->size = sizeof(*attr);
	features_trim(attr);
	const struct perf_event_attr wanted = *attr;

	do {
		fd = syscall(SYS_perf_event_open, attr, by_cgroup ? target.cgroup : target.tid,
			     target.cpu, leader, flags);
	} while (fd < 0 && settle_for_less(attr, &wanted) &&
		 (target.cpu >= 0 || attr->config == wanted.config));
	return (int)fd;
}

int perf_open(struct perf_event_attr *attr, struct perf_target target)
{
	return perf_open_in_group(attr, target, -1);
}

long perf_sysctl(const char *name, long fallback)
{
	scoped(free_pointer) char *path = eformat("/proc/sys/kernel/%s", name);
	scoped(buf_release) struct buf text = { 0 };

	if (failed(file_read(AT_FDCWD, path, 64, &text)))
		return fallback;
	return strtol(buf_text(&text), NULL, 10);
}

static bool may_open(int tid, int cpu, bool kernel)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = !kernel };
	scoped(fd_close) int fd = perf_open(&attr, (struct perf_target){ tid, -1, cpu });

	return fd >= 0;
}

bool perf_may_sample_cpus(void)
{
	return may_open(-1, MAX(sched_getcpu(), 0), false);
}

bool perf_may_sample_kernel(void)
{
	return may_open(0, -1, true);
}

static bool delivers_here(const struct event *event)
{
	struct perf_event_attr attr = { .sample_period = 500000, .sample_type = PERF_SAMPLE_IP };
	int cpu = sched_getcpu();
	const struct encoding *encoding = encoding_for_cpu(PMU_ROOT, event, cpu);

	if (!encoding)
		return false;
	perf_describe(event, encoding, true, &attr);
	scoped(fd_close) int fd = perf_open(&attr, (struct perf_target){ 0, -1, cpu });
	scoped(ring_release) struct ring ring = { 0 };
	int64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 20 * MILLISECOND;

	if (fd < 0 || ring_map(&ring, fd, 1) != 0)
		return false;
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline) {
		for (volatile unsigned spin = 0; spin < 50000; spin++)
			continue;
		if (ring_begin(&ring))
			return true;
	}
	return false;
}

bool perf_delivers_samples(const struct event *event)
{
	cpu_set_t allowed;
	cpu_set_t here;

	/* It stays on one CPU meanwhile, because others may be of another type. */
	CPU_ZERO(&here);
	CPU_SET((size_t)MAX(sched_getcpu(), 0), &here);
	bool stays = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
		     sched_setaffinity(0, sizeof(here), &here) == 0;
	bool delivers = delivers_here(event);

	if (stays)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return delivers;
}
