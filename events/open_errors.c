#include "events/open_errors.h"

#include <sched.h>

#include "events/pmu.h"
#include "libbase/os/file.h"
#include "libbase/os/sysctl.h"

#define KERNEL_RIGHTS \
	"run as root, grant CAP_PERFMON, or lower the sysctl kernel.perf_event_paranoid to 1"

#ifdef __aarch64__
#define CAN_WATCH_KERNEL_BY_THREAD false
#else
#define CAN_WATCH_KERNEL_BY_THREAD true
#endif

static struct error *explain_denial(struct error *err, const struct event *event,
				    struct perf_target target)
{
	long level = kernel_sysctl("perf_event_paranoid", 2);
	long needed = target.tid < 0 ? 0 : event->kind == EVENT_TRACEPOINT ? -1 : 2;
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
			? "; one command, without --cgroup, needs none of these"
			: "");
}

static struct error *explain_breakpoint(struct error *err, const struct event *event,
					struct perf_target target, int errnum)
{
	bool is_in_kernel = !event_watches_process(event);

	if (errnum == EINVAL && is_in_kernel && target.tid >= 0 && !CAN_WATCH_KERNEL_BY_THREAD)
		return error_remedy(
			err,
			"arm64 cannot watch the kernel's addresses for one process; as root, use --cgroup or --all-cpus (stat only)");
	if (errnum == ENOSPC)
		return error_remedy(
			err,
			"the processor's debug registers are all in use; most have four, and debuggers take some");
	if (errnum == EINVAL)
		return error_remedy(
			err,
			"check the address and the length; the kernel's addresses need root, and it protects some");
	return error_remedy(err, "use a kernel built with CONFIG_HAVE_HW_BREAKPOINT");
}

static struct error *explain_counter(const struct event *event, enum event_use use,
				     struct perf_target target, const char *verb)
{
	struct event plain = *event;

	plain.modifiers = 0;
	if (event->modifiers && !perf_try(&plain, use))
		return error_remedy(error_failed("cannot %s %s: its PMU refuses these modifiers",
						 verb, event->name),
				    "leave them out");
	if (use == USE_SAMPLE && !perf_try(&plain, USE_COUNT) && perf_try(&plain, USE_SAMPLE))
		return error_remedy(
			error_failed("cannot sample %s: here it can only be counted", event->name),
			"run 'everprof stat -e %s', or sample time with --event cpu-clock",
			event->name);
	if (event->kind == EVENT_DEVICE && (target.tid >= 0 || target.cgroup >= 0) &&
	    !perf_try(&plain, use))
		return error_remedy(
			error_failed("cannot %s %s for a process or a cgroup", verb, event->name),
			"its PMU sees only whole CPUs; use 'everprof stat --all-cpus'");
	if (!perf_try(&plain, use))
		return error_remedy(
			error_failed("cannot %s %s like this on CPU %d", verb, event->name,
				     target.cpu),
			"the period may be too short for its PMU, or one type of core may lack it; 'everprof events' lists each type's");
	return error_remedy(
		error_failed("cannot %s %s: this machine lacks that %s", verb, event->name,
			     event->kind == EVENT_HARDWARE ? "hardware counter" : "event"),
		"%s; 'everprof events' lists what works here",
		perf_try(&event_cycles, use) ? "use --event cpu-clock for time, or page-faults"
					     : "it has cycles and others");
}

struct error *perf_explain(const struct event *event, enum event_use use, struct perf_target target,
			   int errnum)
{
	const char *verb = use == USE_SAMPLE ? "sample" : "count";
	bool is_lacking =
		errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV || errnum == EINVAL;
	bool blames_cgroup = target.cgroup >= 0 && (errnum == ENOENT || errnum == EBADF) &&
			     !perf_try(event, use) && event->kind != EVENT_DEVICE;

	if (is_lacking && !blames_cgroup && event->kind != EVENT_BREAKPOINT &&
	    event->kind != EVENT_TIMER)
		return explain_counter(event, use, target, verb);
	struct error *err = target.cpu < 0 ? error_os(errnum, "cannot %s %s", verb, event->name)
					   : error_os(errnum, "cannot %s %s on CPU %d", verb,
						      event->name, target.cpu);

	if (errnum == EACCES || errnum == EPERM)
		return explain_denial(err, event, target);
	if (errnum == ENOSYS)
		return error_remedy(err, "use a kernel built with CONFIG_PERF_EVENTS");
	if (errnum == EMFILE)
		return error_remedy(err, "raise the limit on open files (ulimit -n)");
	if (errnum == EBUSY)
		return error_remedy(err, "another program has that PMU to itself; end it first");
	if (blames_cgroup)
		return error_remedy(
			err,
			"give --cgroup a directory in the hierarchy that has the perf_event controller; on cgroup2 without systemd, first enable any controller, as with 'echo +pids >/sys/fs/cgroup/cgroup.subtree_control'");
	return event->kind == EVENT_BREAKPOINT && errnum != ESRCH
		       ? explain_breakpoint(err, event, target, errnum)
		       : err;
}

struct error *perf_check_visible(const struct event *event, bool user_only)
{
	unsigned levels = event->modifiers & (ONLY_USER | ONLY_KERNEL);

	if (event_needs_kernel(event) && levels == ONLY_USER)
		return error_remedy(error_usage("%s occurs only in kernel code", event->name),
				    "leave :u out");
	if (user_only && (event_needs_kernel(event) || (levels & ONLY_KERNEL)) &&
	    perf_try(&event_cpu_clock, USE_COUNT) == 0)
		return error_remedy(
			error_failed("%s needs the right to see kernel code", event->name),
			KERNEL_RIGHTS);
	return NULL;
}
