#include "events/open.h"

#include <sys/syscall.h>

#include "events/features.h"
#include "events/pmu.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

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
	attr->exclude_idle = (event->modifiers & NOT_IDLE) != 0;
	attr->pinned = (event->modifiers & PINNED) != 0;
	attr->precise_ip = event->precise & 3;
	features_set_remove_on_exec(attr, event->is_located);
}

/* Drops one setting that the PMU may have refused. Returns false if a retry cannot help. */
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
