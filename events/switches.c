#include "events/switches.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "events/bpf.h"
#include "libbase/clock.h"
#include "libbase/file.h"

#define MOST_THREADS 32768
#define SHORTEST_INTERVAL (MILLISECOND / 10)
#define LARGEST_FACTOR 65536
#define PACED_EVERY (100 * MILLISECOND)

enum {
	THREADS,  /* by the task's address: its last switch, and whether that was sampled */
	INTERVAL, /* a thread that switches more often than this is sampled less */
	REPORTS,
	FILTER,
	RETURNS,
	ATTACHMENT,
	DESCRIPTORS
};

struct switches {
	int fds[DESCRIPTORS];
	uint64_t budget, interval;
	uint64_t samples;
	int64_t paced_at;
};

/* On the programs' stacks. The first two are a report. */
enum {
	TASK = -16,
	FACTOR = -8,
	LAST_SWITCH = -32,
	IS_SAMPLED = -24,
	ZERO = -40,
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

/* Runs as a thread leaves its CPU, and gives 1 to have that sampled. */
static int load_filter(const int *fds)
{
	const struct bpf_insn code[] = {
		BPF_OP_REG(BPF_MOV, CONTEXT, R1),
		BPF_HELPER(get_current_task),
		BPF_STORE(SP, TASK, R0),
		BPF_STORE_VALUE(SP, LAST_SWITCH, 0),
		BPF_STORE_VALUE(SP, IS_SAMPLED, 0),
		BPF_STORE_VALUE(SP, ZERO, 0),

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

		/* factor = interval / (elapsed + 1) + 1 */
		BPF_HELPER(ktime_get_ns),
		BPF_LOAD(R1, THREAD, 0),
		BPF_STORE(THREAD, 0, R0),
		BPF_OP_REG(BPF_MOV, ELAPSED, R0),
		BPF_OP_REG(BPF_SUB, ELAPSED, R1),
		BPF_OP_VALUE(BPF_ADD, ELAPSED, 1),
		LOOK_UP(fds[INTERVAL], ZERO),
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
		REPORT(fds[REPORTS]),
		BPF_RETURN(1),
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
		BPF_STORE_VALUE(SP, FACTOR, 0),
		LOOK_UP(fds[THREADS], TASK),
		BPF_SKIP_IF(BPF_JNE, R0, 0, 2),
		BPF_RETURN(0),
		BPF_LOAD(R1, R0, IS_SAMPLED - LAST_SWITCH),
		BPF_SKIP_IF(BPF_JNE, R1, 0, 2),
		BPF_RETURN(0),
		BPF_STORE_VALUE(R0, IS_SAMPLED - LAST_SWITCH, 0),
		REPORT(fds[REPORTS]),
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

static bool load(struct switches *s, int highest_cpu)
{
	int *fds = s->fds;

	fds[THREADS] = bpf_new_map(BPF_MAP_TYPE_LRU_HASH, 8, 16, MOST_THREADS);
	if (fds[THREADS] < 0)
		return false;
	fds[INTERVAL] = bpf_new_map(BPF_MAP_TYPE_ARRAY, 4, 8, 1);
	fds[REPORTS] = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, (uint32_t)highest_cpu + 1);
	if (fds[REPORTS] < 0 || bpf_set(fds[INTERVAL], 0, &s->interval) != 0)
		return false;
	fds[FILTER] = load_filter(fds);
	fds[RETURNS] = fds[FILTER] < 0 ? -1 : load_returns(fds);
	fds[ATTACHMENT] =
		fds[RETURNS] < 0 ? -1 : bpf_attach_to_tracepoint(fds[RETURNS], "sched_switch");
	return fds[ATTACHMENT] >= 0;
}

struct error *switches_open(int highest_cpu, uint64_t budget, struct switches **out)
{
	struct switches *s = ecalloc(1, sizeof(*s));

	*s = (struct switches){ .budget = budget,
				.interval = SHORTEST_INTERVAL,
				.paced_at = clock_monotonic() };
	memset(s->fds, -1, sizeof(s->fds));
	*out = s;
	return load(s, highest_cpu) ? NULL : explain(errno);
}

struct error *switches_filter(struct switches *s, int event)
{
	return ioctl(event, PERF_EVENT_IOC_SET_BPF, s->fds[FILTER]) == 0 ? NULL : explain(errno);
}

struct error *switches_report_to(struct switches *s, int cpu, int event)
{
	return bpf_set(s->fds[REPORTS], (uint32_t)cpu, &event) == 0 ? NULL : explain(errno);
}

void switches_pace(struct switches *s, uint64_t samples, int64_t now)
{
	double taken = (double)(samples - s->samples);
	double allowed = (double)s->budget * (double)(now - s->paced_at) / SECOND;

	/* A burst is answered at once. */
	if (now - s->paced_at < PACED_EVERY && taken < (double)s->budget * PACED_EVERY / SECOND)
		return;
	double change = MIN(MAX(taken / MAX(allowed, 1), 0.7), 8);
	uint64_t interval =
		(uint64_t)MIN(MAX((double)s->interval * change, SHORTEST_INTERVAL), MINUTE);

	if (interval != s->interval)
		bpf_set(s->fds[INTERVAL], 0, &interval);
	s->interval = interval;
	s->samples = samples;
	s->paced_at = now;
}

void switches_close(struct switches *s)
{
	for (size_t i = DESCRIPTORS; s && i--;)
		fd_close(&s->fds[i]);
	free(s);
}
