#include "events/sampler/rings.h"

#include <time.h>

#include "events/open.h"
#include "libbase/text/text.h"

#define KB ((size_t)1024)
#define MAPPING_RING (256 * KB)
#define LARGEST_PLAIN_RING (4096 * KB)
#define SMALLEST_COPY (4 * KB)
#define COPY_BEFORE_PIECES (32 * KB)
#define TRIMMING_GAIN 2 /* at the least; for most programs it is about 8 */
#define SHORT_CHAIN 6
#define SPE_TIMESTAMPS 1

static uint64_t highest_rate(const struct sampler_config *config)
{
	uint64_t hz = 0;

	for (size_t i = 0; i < config->event_count; i++) {
		if (!event_is_exhaustive(&config->events[i]))
			hz = MAX(hz, event_expected_hz(&config->events[i]));
	}
	return hz;
}

bool ring_can_trim(const struct sampler_config *config)
{
	return config->stack_copy && SAMPLED_REGISTERS != 0 &&
	       config->events->kind == EVENT_TIMER && !config->events->modifiers &&
	       !config->by_thread && !config->user_only;
}

/* The kernel shortens a larger copy if its record would be too long, which the pieces cannot know.
 */
static size_t wanted_copy(const struct sampler_config *config, bool trims)
{
	return trims && config->event_count == 1 && kernel_may_read_users()
		       ? MIN(config->stack_copy, COPY_BEFORE_PIECES)
		       : config->stack_copy;
}

struct ring_budget ring_budget_for(const struct sampler_config *config, size_t largest, bool trims)
{
	/* A busy machine may keep the reader waiting for some 60 ms. */
	uint64_t fewest = MAX(highest_rate(config) / 16, 12);
	size_t copy = SAMPLED_REGISTERS ? wanted_copy(config, trims) : 0;

	if (trims && config->event_count == 1) /* few of its samples have the full size */
		fewest /= TRIMMING_GAIN;
	while (copy > SMALLEST_COPY && copy * fewest > largest)
		copy = MAX(copy / 16 * 8, SMALLEST_COPY);
	copy = copy * fewest <= 4 * largest ? copy : 0;
	return (struct ring_budget){ largest, copy, .trims = trims && copy };
}

/* Whether samples need call chains. Two cases need them even if no stacks are kept: a tracepoint's
 * own address may be in the code that reports it, and the idle task's work must be told apart from
 * its waiting. */
static bool has_chains(const struct sampler_config *config, const struct event *event)
{
	return config->call_chains || event->kind == EVENT_TRACEPOINT ||
	       (config->idle_task == IDLE_SAMPLED && !event_is_discrete(event) &&
		event->kind != EVENT_OFF_CPU);
}

static size_t wanted_size(const struct sampler_config *config, size_t copy,
			  const struct event *event)
{
	uint64_t hz = event_expected_hz(event);
	/* A quarter of a second of stacks, or two seconds of typical samples without. */
	uint64_t wanted = copy ? MAX(hz / 4, 60) * copy
			       : 2 * hz *
					  ((has_chains(config, event) ? 256U : 48U) +
					   (config->registers ? 256U : 0U));
	size_t size = 128 * KB;

	while (size < wanted && (copy || size < LARGEST_PLAIN_RING))
		size *= 2;
	return size;
}

void ring_budget_explain(const struct sampler_config *config, struct ring_budget budget,
			 bool is_locked_out, struct texts *notes)
{
	const char *remedy = is_locked_out
				     ? "raise the sysctl kernel.perf_event_mlock_kb or 'ulimit -l'"
				     : "lower the rate, or raise --max-memory";

	if (config->stack_copy && !SAMPLED_REGISTERS)
		texts_add(notes,
			  "stacks cannot be unwound on this kind of machine; use --stacks fp");
	else if (config->stack_copy && !budget.copy)
		texts_add(
			notes,
			"rings of %s are too small for user stacks at this rate, so none are kept; %s",
			show_bytes(budget.largest).text, remedy);
	else if (budget.copy < wanted_copy(config, budget.trims))
		texts_add(
			notes,
			"with rings of %s at this rate, only %s of each stack is copied, so more are cut short; %s",
			show_bytes(budget.largest).text, show_bytes(budget.copy).text, remedy);
	if (budget.copy && budget.spares_breakpoints)
		texts_add(
			notes,
			"there are too few debug registers to unwind the stacks of these breakpoints; give fewer, or use --stacks fp");
	if (is_locked_out && budget.largest < wanted_size(config, 0, config->events) / 8)
		texts_add(
			notes,
			"the limit on locked memory leaves rings of only %s, so samples may be lost; %s",
			show_bytes(budget.largest).text, remedy);
}

size_t ring_size(const struct sampler_config *config, struct ring_budget budget,
		 enum ring_role role, const struct event *event)
{
	if (role == RING_TRIMMED)
		return MIN(wanted_size(config, budget.copy / TRIMMING_GAIN, event), budget.largest);
	if (role == RING_SAMPLES || role == RING_COPIES || role == RING_ALL)
		return MIN(wanted_size(config, role == RING_ALL ? 0 : budget.copy, event),
			   budget.largest);
	if (role == RING_SPILLED)
		return MIN(wanted_size(config, 0, event), MAX(budget.largest / 8, 16 * KB));
	/* With stack copies, the other rings are smaller, to leave memory for the copies. */
	return MIN(role == RING_RESERVE ? wanted_size(config, 0, event) : MAPPING_RING,
		   budget.copy ? MAX(budget.largest / 4, 16 * KB) : budget.largest);
}

static void ask_for_samples(const struct sampler_config *config, const struct event *event,
			    const struct encoding *encoding, struct perf_event_attr *attr)
{
	perf_describe(event, encoding, config->user_only, attr);
	attr->exclude_idle |= event->kind == EVENT_TIMER && config->idle_task == IDLE_EXCLUDED;
	attr->freq = event->rate.frequency != 0;
	attr->sample_period = attr->freq ? event->rate.frequency : event->rate.period;
	if (event->kind == EVENT_OFF_CPU) {
		attr->config = PERF_COUNT_SW_BPF_OUTPUT;
		attr->sample_type |= PERF_SAMPLE_RAW;
		attr->freq = 0;
		attr->sample_period = 1;
	}
	attr->disabled = 1;
	if (event->is_spe) {
		attr->config |= SPE_TIMESTAMPS;
		return;
	}
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CGROUP;
	if (config->data_addresses &&
	    (event->precise || event->kind == EVENT_DEVICE || event->kind == EVENT_SOFTWARE))
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
	if (config->registers && SAMPLED_REGISTERS) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = SAMPLED_REGISTERS;
	}
	/* With PERF_SAMPLE_PERIOD, a discrete event would ignore its fixed period and sample every
	 * occurrence. */
	if (!event_is_discrete(event) || event->rate.period <= 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (has_chains(config, event))
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (!config->call_chains && event->kind == EVENT_TRACEPOINT)
		attr->sample_max_stack = SHORT_CHAIN;
	attr->exclude_callchain_user = !config->call_chains && event->kind != EVENT_TRACEPOINT;
	attr->exclude_callchain_kernel = config->user_only;
}

/* SPE records need not name their thread, so the switches between threads are followed. */
static void ask_for_mappings(const struct sampler_config *config, struct perf_event_attr *attr)
{
	attr->config = PERF_COUNT_SW_DUMMY;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->cgroup = 1;
	attr->mmap_data = config->data_mappings;
	attr->ksymbol = !config->user_only;
	for (size_t i = 0; i < config->event_count; i++) {
		if (config->events[i].is_spe) {
			attr->context_switch = 1;
			attr->sample_type |= PERF_SAMPLE_CPU;
		}
	}
}

/* The timer only runs the program, and the program writes the samples. */
static void leave_to_program(enum ring_role role, struct perf_event_attr *attr)
{
	attr->exclude_idle = 0; /* the program counts every period */
	if (role == RING_TIMER) {
		attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
		return;
	}
	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr->disabled = attr->freq = 0;
	attr->sample_period = 1;
	if (role == RING_TRIMMED) /* the program wakes the reader */
		attr->wakeup_watermark = UINT32_MAX;
}

struct perf_event_attr ring_attr(const struct sampler_config *config, struct ring_budget budget,
				 enum ring_role role, const struct event *event,
				 const struct encoding *encoding)
{
	bool has_copies = (role == RING_SAMPLES || role == RING_COPIES || role == RING_TRIMMED) &&
			  budget.copy;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       PERF_FORMAT_LOST,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)(ring_size(config, budget, role, event) / 2),
		.inherit = ring_follows_threads(config, role, event),
		.exclude_kernel = config->user_only,
		.exclude_hv = config->user_only,
		.enable_on_exec =
			ring_has_samples(role) && role != RING_RESERVE && config->start_at_exec,
	};

	if (role == RING_MAPPINGS) {
		ask_for_mappings(config, &attr);
	} else if (role == RING_SWITCHES) {
		attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		attr.sample_type |= PERF_SAMPLE_RAW;
		attr.sample_period = 1;
	} else {
		ask_for_samples(config, event, encoding, &attr);
	}
	if (has_copies) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = SAMPLED_REGISTERS;
		attr.sample_stack_user = (uint32_t)budget.copy;
		attr.wakeup_watermark = attr.wakeup_watermark / 4 * 3;
	}
	if (role >= RING_TRIMMED && role <= RING_TIMER)
		leave_to_program(role, &attr);
	if (role == RING_TRIMMED || role == RING_SPILLED)
		attr.sample_type |= PERF_SAMPLE_RAW;
	return attr;
}
