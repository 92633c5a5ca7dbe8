#include "events/sampler/timer.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

struct timer_program {
	struct bpf_programs *programs; /* from events/bpf/timer.bpf.c */
	struct timer_cpu *cpus;
	size_t size;
	unsigned shares; /* beside that of its opener */
};

static int ignore_record(void *context, void *bytes, size_t size)
{
	(void)context, (void)bytes, (void)size;
	return 0;
}

struct error *timer_program_open(int highest_cpu, const struct bpf_programs *walker,
				 struct timer_program **out)
{
	struct timer_program *program = *out = ecalloc(1, sizeof(*program));
	uint32_t count = (uint32_t)highest_cpu + 1;

	TRY(bpf_programs_load(BPF_SOURCE_TIMER, count * OUTPUTS_PER_CPU, walker,
			      &program->programs));
	program->size = count * sizeof(*program->cpus);
	void *shared = mmap(NULL, program->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_programs_fd(program->programs, "cpus"), 0);

	if (shared == MAP_FAILED)
		return bpf_explain(errno);
	program->cpus = shared;
	return bpf_programs_listen(program->programs, "wakeups", ignore_record, NULL);
}

struct timer_program *timer_program_share(struct timer_program *program, int highest_cpu)
{
	if (!program || (size_t)highest_cpu >= program->size / sizeof(*program->cpus))
		return NULL;
	program->shares++;
	return program;
}

struct error *timer_program_write_to(struct timer_program *program, int cpu, unsigned output,
				     int event)
{
	return bpf_programs_set(program->programs, "outputs",
				(uint32_t)cpu * OUTPUTS_PER_CPU + output, &event);
}

struct error *timer_program_attach(struct timer_program *program, int timer)
{
	if (ioctl(timer, PERF_EVENT_IOC_SET_BPF,
		  bpf_programs_fd(program->programs, "everprof_timer")) != 0)
		return bpf_explain(errno);
	return NULL;
}

volatile struct timer_cpu *timer_program_cpu(const struct timer_program *program, uint32_t cpu)
{
	return &program->cpus[cpu];
}

int timer_program_fd(const struct timer_program *program)
{
	return bpf_programs_fd(program->programs, "wakeups");
}

void timer_program_clear(struct timer_program *program)
{
	bpf_programs_consume(program->programs);
}

void timer_program_close(struct timer_program *program)
{
	if (!program || program->shares--)
		return;
	if (program->cpus)
		munmap(program->cpus, program->size);
	bpf_programs_close(program->programs);
	free(program);
}
