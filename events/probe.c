#include "events/probe.h"

#include <sched.h>

#include "events/pmu.h"
#include "events/record/ring.h"
#include "libbase/clock.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"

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

	/* Pin the thread to one CPU for the test, because other CPUs may be of another type. */
	CPU_ZERO(&here);
	CPU_SET((size_t)MAX(sched_getcpu(), 0), &here);
	bool stays = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
		     sched_setaffinity(0, sizeof(here), &here) == 0;
	bool delivers = delivers_here(event);

	if (stays)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return delivers;
}

static int try_on(const struct event *event, enum event_use use, int cpu)
{
	struct perf_event_attr attr = { .disabled = 1,
					.sample_period = use == USE_SAMPLE ? 10000000 : 0 };
	const struct encoding *encoding = encoding_for_cpu(PMU_ROOT, event, cpu);
	int tid = event->kind == EVENT_DEVICE ? -1 : 0;

	if (!encoding)
		return ENODEV;
	perf_describe(event, encoding, !perf_may_sample_kernel(), &attr);
	scoped(fd_close) int fd = perf_open(&attr, (struct perf_target){ tid, -1, cpu });

	return fd < 0 ? errno : 0;
}

int perf_try(const struct event *event, enum event_use use)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	int errnum = ENODEV;

	error_free(cpus_online(&cpus));
	vec_each(cpu, &cpus) {
		errnum = try_on(event, use, *cpu);
		if (!errnum || !*event->encodings->pmu)
			break;
	}
	return errnum;
}
