/* What can be sampled, and how often. */
#pragma once

#include "libbase/error.h"

enum event_unit {
	UNIT_NANOSECONDS,
	UNIT_CYCLES,
};

struct event {
	const char *name;
	uint32_t type;	 /* of perf_event_attr */
	uint64_t config; /* of perf_event_attr */
	enum event_unit unit;
};

/* Exactly one of the two is not zero. */
struct rate {
	uint64_t frequency; /* samples a second on a busy CPU */
	uint64_t period;    /* events from one sample to the next */
};

extern const struct event event_cpu_clock, event_cycles, event_off_cpu;

MUST_USE struct error *event_parse(const char *name, const struct event **out);
bool event_is_hardware(const struct event *event);
/* The samples a second to expect from a busy CPU. */
uint64_t event_expected_hz(const struct event *event, struct rate rate);
/* Refuses a rate that the kernel would refuse, or silently lower. */
MUST_USE struct error *event_check_rate(const struct event *event, struct rate rate);
