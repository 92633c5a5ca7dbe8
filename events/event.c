#include "events/event.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "libbase/clock.h"
#include "libbase/os/sysctl.h"
#include "libbase/text/text.h"

#define TYPICAL_CYCLES_PER_SECOND UINT64_C(3000000000)
#define TYPICAL_MISSES_PER_SECOND 50000000
#define TYPICAL_TRAPS_PER_SECOND 200000
#define SHORTEST_TIMER_NS 10000

#define PLAIN(type, number) .encodings = { { type, { number }, "" } }, .encoding_count = 1

const struct event event_cpu_clock = { .name = "cpu-clock",
				       .kind = EVENT_TIMER,
				       .unit = UNIT_NANOSECONDS,
				       PLAIN(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) };
const struct event event_cycles = { .name = "cycles",
				    .kind = EVENT_HARDWARE,
				    .unit = UNIT_CYCLES,
				    PLAIN(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) };
const struct event event_off_cpu = { .name = "off-cpu",
				     .kind = EVENT_OFF_CPU,
				     .unit = UNIT_NANOSECONDS,
				     PLAIN(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) };

void event_list_release(struct event_list *list)
{
	vec_release(list);
}

bool event_watches_process(const struct event *event)
{
	return event->kind == EVENT_BREAKPOINT && (int64_t)event->encodings->config[1] >= 0;
}

bool event_reports_late(const struct event *event)
{
#if defined __x86_64__ || defined __i386__
	return event->kind == EVENT_BREAKPOINT && event->access == HW_BREAKPOINT_W;
#else
	return event->kind == EVENT_BREAKPOINT && false;
#endif
}

bool event_needs_kernel(const struct event *event)
{
	uint64_t number = event->encodings->config[0];

	if (event->kind == EVENT_SOFTWARE)
		return number == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		       number == PERF_COUNT_SW_CPU_MIGRATIONS ||
		       number == PERF_COUNT_SW_CGROUP_SWITCHES;
	return event->kind == EVENT_BREAKPOINT && !event_watches_process(event);
}

uint64_t event_expected_hz(const struct event *event)
{
	uint64_t occurrences = TYPICAL_MISSES_PER_SECOND;

	if (event->rate.frequency)
		return event->rate.frequency;
	if (event->unit == UNIT_NANOSECONDS)
		occurrences = SECOND;
	else if (event_is_discrete(event))
		occurrences = TYPICAL_TRAPS_PER_SECOND;
	else if (event->unit == UNIT_CYCLES || strcasestr(event->name, "inst"))
		occurrences = TYPICAL_CYCLES_PER_SECOND;
	return occurrences / event->rate.period;
}

bool event_can_slow(const struct event *event)
{
	return event->kind != EVENT_OFF_CPU && !event->is_spe &&
	       !(event_is_discrete(event) && event->rate.period);
}

struct rate event_slowed(const struct event *event, unsigned divisor)
{
	struct rate rate = event->rate;

	if (!event_can_slow(event))
		return rate;
	return (struct rate){ rate.frequency ? MAX(rate.frequency / divisor, 1) : 0,
			      MIN(rate.period, (uint64_t)INT64_MAX / divisor) * divisor };
}

uint64_t event_timer_period(const struct event *event, unsigned divisor)
{
	struct rate rate = event_slowed(event, divisor);

	return rate.frequency ? SECOND / rate.frequency : rate.period;
}

struct error *event_check_rate(const struct event *event)
{
	long limit = kernel_sysctl("perf_event_max_sample_rate", 100000);

	if (event->rate.frequency > (uint64_t)limit)
		return error_remedy(
			error_failed("%" PRIu64 " Hz is above the kernel's limit of %ld Hz",
				     event->rate.frequency, limit),
			"lower --frequency, or raise the sysctl kernel.perf_event_max_sample_rate");
	if (event->unit == UNIT_NANOSECONDS &&
	    event_expected_hz(event) > SECOND / SHORTEST_TIMER_NS)
		return error_remedy(
			error_usage("%s cannot fire more often than every %d ns", event->name,
				    SHORTEST_TIMER_NS),
			"use a longer --period, or a lower --frequency; one event can have a rate of its own, as in page-faults/period=1/");
	return NULL;
}
