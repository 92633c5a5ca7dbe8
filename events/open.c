#include "events/open.h"

#include <sched.h>
#include <sys/syscall.h>

#include "events/ring.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"

/* Gives up the newest optional feature that `attr` asks for. */
static bool drop_newest_feature(struct perf_event_attr *attr)
{
	if (attr->read_format & PERF_FORMAT_LOST) { /* Linux 6.0 */
		attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
		return true;
	}
	if (attr->cgroup || (attr->sample_type & PERF_SAMPLE_CGROUP)) { /* Linux 5.7 */
		attr->cgroup = 0;
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
		return true;
	}
	if (attr->ksymbol) { /* Linux 5.1 */
		attr->ksymbol = 0;
		return true;
	}
	return false;
}

int perf_open(struct perf_event_attr *attr, struct perf_target target)
{
	bool by_cgroup = target.cgroup >= 0;
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	long fd;

	attr->size = sizeof(*attr);
	do {
		fd = syscall(SYS_perf_event_open, attr, by_cgroup ? target.cgroup : target.tid,
			     target.cpu, -1, flags);
	} while (fd < 0 && errno == EINVAL && drop_newest_feature(attr));
	return (int)fd;
}

long perf_sysctl(const char *name, long fallback)
{
	scoped(free_pointer) char *path = eformat("/proc/sys/kernel/%s", name);
	scoped(buf_release) struct buf text = { 0 };

	if (failed(file_read(AT_FDCWD, path, 64, &text)))
		return fallback;
	return strtol(buf_text(&text), NULL, 10);
}

static struct error *explain_denial(struct error *err, struct perf_target target)
{
	long level = perf_sysctl("perf_event_paranoid", 2);
	long needed = target.tid < 0 ? 0 : 2;
	/* Debian's level 3 admits CAP_SYS_ADMIN alone. */
	const char *capability = level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";

	if (geteuid() == 0)
		return error_remedy(
			err,
			"root needs %s here (kernel.perf_event_paranoid is %ld), and a container's seccomp profile must allow perf_event_open",
			capability, level);
	if (level <= needed)
		return error_remedy(
			err,
			"a process of another user needs root, or CAP_PERFMON and CAP_SYS_PTRACE; in a container, allow perf_event_open");
	return error_remedy(
		err,
		"run as root, grant %s, or lower the sysctl kernel.perf_event_paranoid from %ld to %ld%s",
		capability, level, needed,
		target.tid < 0 && level <= 2
			? "; 'everprof record' without --cgroup needs none of these"
			: "");
}

struct error *perf_explain(const struct event *event, struct perf_target target, int errnum)
{
	bool lacks_counter = event_is_hardware(event) &&
			     (errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV);

	if (lacks_counter)
		return error_remedy(
			error_failed("cannot sample %s: this machine lacks that hardware counter",
				     event->name),
			"use --event cpu-clock, or leave --event out");
	struct error *err = error_os(errnum, "cannot sample %s on CPU %d", event->name, target.cpu);

	if (errnum == EACCES || errnum == EPERM)
		return explain_denial(err, target);
	if (errnum == ENOSYS)
		return error_remedy(err, "use a kernel built with CONFIG_PERF_EVENTS");
	if (errnum == EMFILE)
		return error_remedy(err, "raise the limit on open files (ulimit -n)");
	if (target.cgroup >= 0 && (errnum == ENOENT || errnum == EBADF))
		return error_remedy(
			err,
			"give --cgroup a directory in the hierarchy that has the perf_event controller; on cgroup2 without systemd, first enable any controller, as with 'echo +pids >/sys/fs/cgroup/cgroup.subtree_control'");
	return err;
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

bool perf_delivers_samples(const struct event *event)
{
	struct perf_event_attr attr = { .type = event->type,
					.config = event->config,
					.sample_period = 500000,
					.sample_type = PERF_SAMPLE_IP,
					.exclude_kernel = 1 };
	scoped(fd_close) int fd = perf_open(&attr, (struct perf_target){ 0, -1, -1 });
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
