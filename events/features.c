#include "events/features.h"

#include <sys/syscall.h>

#include "libbase/os/file.h"

#define REMOVE_ON_EXEC_BIT 36

enum feature {
	KSYMBOLS,	/* Linux 5.1 */
	CGROUP_RECORDS, /* 5.7 */
	CGROUP_SAMPLES, /* 5.7, with CONFIG_CGROUP_PERF */
	REMOVE_ON_EXEC, /* 5.13 */
	LOST_COUNT,	/* 6.0 */
	FEATURE_COUNT
};

static void set_bit(__u64 *word, uint64_t bit, bool value)
{
	*word = value ? *word | bit : *word & ~bit;
}

void features_set_remove_on_exec(struct perf_event_attr *attr, bool value)
{
	/* The flags follow read_format, and the machine is little-endian. */
	uint8_t *flags = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
	uint8_t *byte = &flags[REMOVE_ON_EXEC_BIT / 8];
	unsigned bit = 1U << REMOVE_ON_EXEC_BIT % 8;

	*byte = (uint8_t)(value ? *byte | bit : *byte & ~bit);
}

static void set(struct perf_event_attr *attr, enum feature feature, bool value)
{
	switch (feature) {
	case KSYMBOLS:
		attr->ksymbol = value;
		break;
	case CGROUP_RECORDS:
		attr->cgroup = value;
		break;
	case CGROUP_SAMPLES:
		set_bit(&attr->sample_type, PERF_SAMPLE_CGROUP, value);
		break;
	case REMOVE_ON_EXEC:
		features_set_remove_on_exec(attr, value);
		break;
	default:
		set_bit(&attr->read_format, PERF_FORMAT_LOST, value);
	}
}

static bool is_refused(enum feature feature)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = 1 };

	set(&attr, feature, true);
	scoped(fd_close) int fd =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 && (errno == EINVAL || errno == E2BIG);
}

void features_trim(struct perf_event_attr *attr)
{
	static _Thread_local enum {
		UNTRIED,
		KNOWN,
		UNKNOWN
	} verdicts[FEATURE_COUNT];

	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		struct perf_event_attr without = *attr;

		set(&without, feature, false);
		if (memcmp(&without, attr, sizeof(without)) == 0)
			continue;
		if (verdicts[feature] == UNTRIED)
			verdicts[feature] = is_refused(feature) ? UNKNOWN : KNOWN;
		if (verdicts[feature] == UNKNOWN)
			*attr = without;
	}
}
