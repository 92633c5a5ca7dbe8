#include "events/sampler/offcpu.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "events/open_errors.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

#define FIRST_INTERVAL (MILLISECOND / 2)
#define PACED_EVERY (100 * MILLISECOND)

struct cpu_pace {
	int trigger;
	uint64_t interval;
	uint64_t samples;
	int64_t paced_at;
};

struct offcpu_filter {
	struct bpf_programs *programs; /* from events/bpf/offcpu.bpf.c */
	VEC(struct cpu_pace) cpus;
};

static struct error *explain(struct error *err)
{
	return error_wrap(err, "cannot sample off-cpu");
}

struct error *offcpu_filter_open(int highest_cpu, const struct bpf_programs *walker,
				 struct offcpu_filter **out)
{
	struct offcpu_filter *filter = *out = ecalloc(1, sizeof(*filter));

	for (int cpu = 0; cpu <= highest_cpu; cpu++)
		vec_add(&filter->cpus, { -1, FIRST_INTERVAL, 0, clock_monotonic() });
	uint32_t cpus = (uint32_t)filter->cpus.len;
	struct error *err = bpf_programs_load(BPF_SOURCE_OFFCPU, cpus, walker, &filter->programs);

	if (err && !walker) { /* an older kernel does without the kinds of wait */
		error_free(err);
		err = bpf_programs_load(BPF_SOURCE_OFFCPU_WITHOUT_BTF, cpus, NULL,
					&filter->programs);
	}
	return explain(err ?: bpf_programs_attach(filter->programs, "everprof_on"));
}

struct error *offcpu_filter_watch(struct offcpu_filter *filter, struct perf_target target)
{
	struct cpu_pace *cpu = &filter->cpus.at[target.cpu];
	struct perf_event_attr attr = { .type = event_off_cpu.encodings->type,
					.config = event_off_cpu.encodings->config[0],
					.sample_period = 1,
					.exclude_idle = 1 };

	cpu->trigger = perf_open(&attr, target);
	if (cpu->trigger < 0)
		return perf_explain(&event_off_cpu, USE_SAMPLE, target, errno);
	TRY(explain(bpf_programs_set(filter->programs, "intervals", (uint32_t)target.cpu,
				     &cpu->interval)));
	if (ioctl(cpu->trigger, PERF_EVENT_IOC_SET_BPF,
		  bpf_programs_fd(filter->programs, "everprof_off")) != 0)
		return explain(bpf_explain(errno));
	return NULL;
}

struct error *offcpu_filter_write_to(struct offcpu_filter *filter, enum offcpu_output output,
				     int cpu, int event)
{
	static const char *const maps[] = { [OFFCPU_SAMPLES] = "samples",
					    [OFFCPU_RESERVE] = "reserve",
					    [OFFCPU_RETURNS] = "returns" };

	return explain(bpf_programs_set(filter->programs, maps[output], (uint32_t)cpu, &event));
}

void offcpu_filter_pace(struct offcpu_filter *filter, uint32_t number, uint64_t samples,
			uint64_t budget, int64_t now)
{
	struct cpu_pace *cpu = &filter->cpus.at[number];
	double taken = (double)(samples - cpu->samples);
	double allowed = (double)budget * (double)(now - cpu->paced_at) / SECOND;

	/* Adjust only every PACED_EVERY, but at once after a burst. */
	if (now - cpu->paced_at < PACED_EVERY && taken < (double)budget * PACED_EVERY / SECOND)
		return;
	double change = MIN(MAX(taken / MAX(allowed, 1), 0.7), 8);
	/* A lower limit, so that a thread that starts to switch rapidly takes at most a few times
	 * the budget. */
	double shortest = (double)SECOND / 4 / (double)budget;
	uint64_t interval = (uint64_t)MIN(MAX((double)cpu->interval * change, shortest), HOUR);

	if (interval != cpu->interval)
		error_free(bpf_programs_set(filter->programs, "intervals", number, &interval));
	*cpu = (struct cpu_pace){ cpu->trigger, interval, samples, now };
}

void offcpu_filter_close(struct offcpu_filter *filter)
{
	if (!filter)
		return;
	vec_each(cpu, &filter->cpus)
		fd_close(&cpu->trigger);
	bpf_programs_close(filter->programs);
	vec_release(&filter->cpus);
	free(filter);
}
