#include "events/sampler/offcpu.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "events/open_errors.h"
#include "events/sampler/bpf.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

#define MAX_THREADS 32768
#define FIRST_INTERVAL (MILLISECOND / 2)
#define LONGEST_ELAPSED (1 << 30)
#define LARGEST_FACTOR 65536
#define PACED_EVERY (100 * MILLISECOND)

enum {
	THREADS,   /* by the task's address: its last switch, whether that was sampled, and its mean
		      interval */
	INTERVALS, /* by CPU: a thread that switches more often than this is sampled less */
	OUTPUTS,   /* by CPU, one map for each enum offcpu_output */
	LAST_OUTPUT = OUTPUTS + OFFCPU_RETURNS,
	FILTER,
	RETURNS,
	ATTACHMENT,
	DESCRIPTORS
};

struct cpu_pace {
	int trigger;
	uint64_t interval;
	uint64_t samples;
	int64_t paced_at;
};

struct offcpu_filter {
	int fds[DESCRIPTORS];
	VEC(struct cpu_pace) cpus;
};

/* On the programs' stacks. The first two are a report. */
enum {
	TASK = -16,
	FACTOR = -8,
	SINCE = FACTOR,
	LAST_SWITCH = -40,
	IS_SAMPLED = -32,
	MEAN = -24,
	CPU = -48,
};

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	CONTEXT,
	THREAD,
	ELAPSED,
	SP = 10,
};

#define LOOK_UP(map, key) BPF_MAP(R1, map), BPF_ON_STACK(R2, key), BPF_HELPER(map_lookup_elem)
#define REPORT(map)                                                                               \
	BPF_OP_REG(BPF_MOV, R1, CONTEXT), BPF_MAP(R2, map),                                       \
		BPF_INSN(BPF_ALU | BPF_MOV, R3, 0, 0, -1) /* this CPU */, BPF_ON_STACK(R4, TASK), \
		BPF_OP_VALUE(BPF_MOV, R5, 16), BPF_HELPER(perf_event_output)

/* Runs as a thread leaves its CPU. It writes the sample itself, to another event, because the
 * kernel would walk the stack for its own event before asking. */
static int load_filter(const int *fds)
{
	const struct bpf_insn code[] = {
		BPF_OP_REG(BPF_MOV, CONTEXT, R1),
		BPF_HELPER(get_current_task),
		BPF_STORE(SP, TASK, R0),
		BPF_STORE_VALUE(SP, LAST_SWITCH, 0),
		BPF_STORE_VALUE(SP, IS_SAMPLED, 0),
		BPF_STORE_VALUE(SP, MEAN, 0),
		BPF_HELPER(get_smp_processor_id),
		BPF_INSN(BPF_STX | BPF_MEM | BPF_W, SP, R0, CPU, 0),

		LOOK_UP(fds[THREADS], TASK),
		BPF_SKIP_IF(BPF_JNE, R0, 0, 16),
		BPF_MAP(R1, fds[THREADS]),
		BPF_ON_STACK(R2, TASK),
		BPF_ON_STACK(R3, LAST_SWITCH),
		BPF_OP_VALUE(BPF_MOV, R4, BPF_ANY),
		BPF_HELPER(map_update_elem),
		LOOK_UP(fds[THREADS], TASK),
		BPF_SKIP_IF(BPF_JNE, R0, 0, 2),
		BPF_RETURN(0),
		BPF_OP_REG(BPF_MOV, THREAD, R0),

		/* mean += (elapsed - mean) / 8; factor = interval / (mean + 1) + 1 */
		BPF_HELPER(ktime_get_ns),
		BPF_LOAD(R1, THREAD, 0),
		BPF_STORE(THREAD, 0, R0),
		BPF_OP_REG(BPF_MOV, ELAPSED, R0),
		BPF_OP_REG(BPF_SUB, ELAPSED, R1),
		BPF_SKIP_IF(BPF_JLT, ELAPSED, LONGEST_ELAPSED, 1),
		BPF_OP_VALUE(BPF_MOV, ELAPSED, LONGEST_ELAPSED),
		BPF_LOAD(R1, THREAD, MEAN - LAST_SWITCH),
		BPF_OP_VALUE(BPF_MUL, R1, 7),
		BPF_OP_REG(BPF_ADD, ELAPSED, R1),
		BPF_OP_VALUE(BPF_RSH, ELAPSED, 3),
		BPF_STORE(THREAD, MEAN - LAST_SWITCH, ELAPSED),
		BPF_OP_VALUE(BPF_ADD, ELAPSED, 1),
		LOOK_UP(fds[INTERVALS], CPU),
		BPF_SKIP_IF(BPF_JNE, R0, 0, 2),
		BPF_RETURN(0),
		BPF_LOAD(R1, R0, 0),
		BPF_OP_REG(BPF_DIV, R1, ELAPSED),
		BPF_SKIP_IF(BPF_JLT, R1, LARGEST_FACTOR, 1),
		BPF_OP_VALUE(BPF_MOV, R1, LARGEST_FACTOR),
		BPF_OP_VALUE(BPF_ADD, R1, 1),
		BPF_STORE(SP, FACTOR, R1),

		BPF_HELPER(get_prandom_u32),
		BPF_LOAD(R1, SP, FACTOR),
		BPF_OP_REG(BPF_MOD, R0, R1),
		BPF_SKIP_IF(BPF_JEQ, R0, 0, 2),
		BPF_RETURN(0),
		BPF_STORE_VALUE(THREAD, IS_SAMPLED - LAST_SWITCH, 1),
		BPF_OP_VALUE(BPF_LSH, ELAPSED, 32), /* the mean goes above the factor */
		BPF_OP_REG(BPF_OR, ELAPSED, R1),
		BPF_STORE(SP, FACTOR, ELAPSED),
		REPORT(fds[OUTPUTS + OFFCPU_SAMPLES]), /* one of the two is disabled */
		REPORT(fds[OUTPUTS + OFFCPU_RESERVE]),
		/* The wait starts only now: the switches that it stands for took no sample. */
		BPF_HELPER(ktime_get_ns),
		BPF_STORE(THREAD, 0, R0),
		BPF_RETURN(0),
	};

	return bpf_new_program(BPF_PROG_TYPE_PERF_EVENT, "everprof_off", code, ARRAY_LEN(code));
}

/* Runs at every switch. The tracepoint's third argument is the task that comes next. */
static int load_returns(const int *fds)
{
	const struct bpf_insn code[] = {
		BPF_OP_REG(BPF_MOV, CONTEXT, R1),
		BPF_LOAD(R0, CONTEXT, 16),
		BPF_STORE(SP, TASK, R0),

		LOOK_UP(fds[THREADS], TASK),
		BPF_SKIP_IF(BPF_JNE, R0, 0, 2),
		BPF_RETURN(0),
		BPF_LOAD(R1, R0, IS_SAMPLED - LAST_SWITCH),
		BPF_SKIP_IF(BPF_JNE, R1, 0, 2),
		BPF_RETURN(0),
		BPF_STORE_VALUE(R0, IS_SAMPLED - LAST_SWITCH, 0),
		BPF_LOAD(R1, R0, 0),
		BPF_STORE(SP, SINCE, R1),
		REPORT(fds[OUTPUTS + OFFCPU_RETURNS]),
		BPF_RETURN(0),
	};

	return bpf_new_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "everprof_on", code, ARRAY_LEN(code));
}

static struct error *explain(int errnum)
{
	return error_remedy(error_os(errnum, "cannot sample off-cpu"),
			    errnum == EPERM || errnum == EACCES
				    ? "it needs root, or CAP_BPF and CAP_PERFMON"
				    : "it needs a kernel with CONFIG_BPF_EVENTS");
}

static bool load(struct offcpu_filter *s)
{
	uint32_t cpus = (uint32_t)s->cpus.len;
	int *fds = s->fds;

	fds[THREADS] = bpf_new_map(BPF_MAP_TYPE_LRU_HASH, 8, 24, MAX_THREADS);
	if (fds[THREADS] < 0)
		return false;
	fds[INTERVALS] = bpf_new_map(BPF_MAP_TYPE_ARRAY, 4, 8, cpus);
	for (int output = OUTPUTS; output <= LAST_OUTPUT; output++)
		fds[output] = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, cpus);
	fds[FILTER] = load_filter(fds);
	fds[RETURNS] = fds[FILTER] < 0 ? -1 : load_returns(fds);
	fds[ATTACHMENT] =
		fds[RETURNS] < 0 ? -1 : bpf_attach_to_tracepoint(fds[RETURNS], "sched_switch");
	return fds[ATTACHMENT] >= 0;
}

struct error *offcpu_filter_open(int highest_cpu, struct offcpu_filter **out)
{
	struct offcpu_filter *s = *out = ecalloc(1, sizeof(*s));

	memset(s->fds, -1, sizeof(s->fds));
	for (int cpu = 0; cpu <= highest_cpu; cpu++)
		vec_add(&s->cpus, { -1, FIRST_INTERVAL, 0, clock_monotonic() });
	return load(s) ? NULL : explain(errno);
}

struct error *offcpu_filter_watch(struct offcpu_filter *s, struct perf_target target)
{
	struct cpu_pace *cpu = &s->cpus.at[target.cpu];
	struct perf_event_attr attr = { .type = event_off_cpu.encodings->type,
					.config = event_off_cpu.encodings->config[0],
					.sample_period = 1,
					.exclude_idle = 1 };

	cpu->trigger = perf_open(&attr, target);
	if (cpu->trigger < 0)
		return perf_explain(&event_off_cpu, USE_SAMPLE, target, errno);
	if (bpf_set(s->fds[INTERVALS], (uint32_t)target.cpu, &cpu->interval) != 0 ||
	    ioctl(cpu->trigger, PERF_EVENT_IOC_SET_BPF, s->fds[FILTER]) != 0)
		return explain(errno);
	return NULL;
}

struct error *offcpu_filter_write_to(struct offcpu_filter *s, enum offcpu_output output, int cpu,
				     int event)
{
	return bpf_set(s->fds[OUTPUTS + output], (uint32_t)cpu, &event) == 0 ? NULL
									     : explain(errno);
}

void offcpu_filter_pace(struct offcpu_filter *s, uint32_t number, uint64_t samples, uint64_t budget,
			int64_t now)
{
	struct cpu_pace *cpu = &s->cpus.at[number];
	double taken = (double)(samples - cpu->samples);
	double allowed = (double)budget * (double)(now - cpu->paced_at) / SECOND;

	/* A burst is answered at once. */
	if (now - cpu->paced_at < PACED_EVERY && taken < (double)budget * PACED_EVERY / SECOND)
		return;
	double change = MIN(MAX(taken / MAX(allowed, 1), 0.7), 8);
	/* At its shortest, one thread that starts to switch takes a few times the budget. */
	double shortest = (double)SECOND / 4 / (double)budget;
	uint64_t interval = (uint64_t)MIN(MAX((double)cpu->interval * change, shortest), HOUR);

	if (interval != cpu->interval)
		bpf_set(s->fds[INTERVALS], number, &interval);
	*cpu = (struct cpu_pace){ cpu->trigger, interval, samples, now };
}

void offcpu_filter_close(struct offcpu_filter *s)
{
	if (!s)
		return;
	vec_each(cpu, &s->cpus)
		fd_close(&cpu->trigger);
	for (size_t i = DESCRIPTORS; i--;)
		fd_close(&s->fds[i]);
	vec_release(&s->cpus);
	free(s);
}
