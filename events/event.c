#include "events/event.h"

#include <linux/perf_event.h>

#include "events/open.h"
#include "libbase/clock.h"
#include "libbase/text.h"

#define TYPICAL_CYCLES_PER_SECOND UINT64_C(3000000000)
#define SHORTEST_TIMER_NS 10000

const struct event event_cpu_clock = { "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
				       UNIT_NANOSECONDS };
const struct event event_cycles = { "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
				    UNIT_CYCLES };

const struct event event_off_cpu = { "off-cpu", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES,
				     UNIT_NANOSECONDS };

struct error *event_parse(const char *name, const struct event **out)
{
	static const char *const names[] = { "cpu-clock", "cycles", "cpu-cycles", "off-cpu",
					     "offcpu" };
	static const struct event *const events[] = { &event_cpu_clock, &event_cycles,
						      &event_cycles, &event_off_cpu,
						      &event_off_cpu };
	size_t found;

	TRY(text_choose("event", name, names, ARRAY_LEN(names), &found));
	*out = events[found];
	return NULL;
}

bool event_is_hardware(const struct event *event)
{
	return event->type == PERF_TYPE_HARDWARE;
}

uint64_t event_expected_hz(const struct event *event, struct rate rate)
{
	if (rate.frequency)
		return rate.frequency;
	return (event->unit == UNIT_CYCLES ? TYPICAL_CYCLES_PER_SECOND : SECOND) / rate.period;
}

struct error *event_check_rate(const struct event *event, struct rate rate)
{
	long limit = perf_sysctl("perf_event_max_sample_rate", 100000);

	if (rate.frequency > (uint64_t)limit)
		return error_remedy(
			error_failed("%" PRIu64 " Hz is above the kernel's limit of %ld Hz",
				     rate.frequency, limit),
			"lower --frequency, or raise the sysctl kernel.perf_event_max_sample_rate");
	if (event->unit == UNIT_NANOSECONDS &&
	    event_expected_hz(event, rate) > SECOND / SHORTEST_TIMER_NS)
		return error_remedy(error_usage("%s cannot fire more often than every %d ns",
						event->name, SHORTEST_TIMER_NS),
				    "use a longer --period, or a lower --frequency");
	return NULL;
}
