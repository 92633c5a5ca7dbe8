/* What can be sampled or counted, and how often. spec/parse.h builds events from what users
 * type. */
#pragma once

#include "libbase/error.h"

#define EVENT_NAME_SIZE 256
#define PMU_NAME_SIZE 64
#define MAX_CORE_TYPES 4

enum event_kind {
	EVENT_HARDWARE, /* a counter in each core */
	EVENT_DEVICE,	/* a counter of any other PMU in sysfs */
	EVENT_TIMER,
	EVENT_OFF_CPU,
	/* The kinds below are discrete: kernel code sees each occurrence. */
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT,
	EVENT_BREAKPOINT,
};

enum event_unit {
	UNIT_OCCURRENCES,
	UNIT_NANOSECONDS,
	UNIT_CYCLES,
};

enum event_modifier {
	/* Without any of these modifiers, all code counts. */
	ONLY_USER = 1 << 0,
	ONLY_KERNEL = 1 << 1,
	ONLY_HOST = 1 << 2,
	ONLY_GUESTS = 1 << 3,
	NOT_IDLE = 1 << 4,
	PINNED = 1 << 5,
};

/* At most one of the two is not zero. */
struct rate {
	uint64_t frequency; /* samples a second on a busy CPU */
	uint64_t period;    /* events from one sample to the next */
};

/* The numbers that select an event on one PMU. */
struct encoding {
	uint32_t type;
	uint64_t config[3];	 /* config, config1 and config2 of perf_event_attr */
	char pmu[PMU_NAME_SIZE]; /* empty if every CPU has it */
};

struct event {
	char name[EVENT_NAME_SIZE];
	enum event_kind kind;
	enum event_unit unit;
	struct encoding encodings[MAX_CORE_TYPES];
	size_t encoding_count;
	bool misses_cores; /* some type of core lacks the event */
	bool is_spe;	   /* Arm SPE, whose samples come as packets */
	unsigned modifiers;
	unsigned precise;
	struct rate rate; /* zeroes until it is given or chosen */

	/* A breakpoint's address and length are config[1] and config[2]. */
	uint32_t access;	      /* HW_BREAKPOINT_ bits */
	char symbol[EVENT_NAME_SIZE]; /* its address has yet to be added to config[1] */
	bool is_located;	      /* resolved from a symbol, so invalid after an exec */

	/* The scale and the unit in which to show a count, if sysfs lists them. */
	double scale;
	char scaled_unit[16];
};

struct event_list {
	struct event *at;
	size_t len, cap;
};

extern const struct event event_cpu_clock, event_cycles, event_off_cpu;

void event_list_release(struct event_list *list);

static inline bool rate_is_set(struct rate rate)
{
	return rate.frequency || rate.period;
}

static inline bool event_is_discrete(const struct event *event)
{
	return event->kind >= EVENT_SOFTWARE;
}

/* Whether each occurrence is a sample, so that the counts are exact. */
static inline bool event_is_exhaustive(const struct event *event)
{
	return event_is_discrete(event) && event->rate.period == 1;
}

/* Whether the event is a breakpoint in a process's memory. */
bool event_watches_process(const struct event *event);
/* Whether the event's samples come after the instruction that caused them, and never after a
 * jump. */
bool event_reports_late(const struct event *event);
/* Whether the event never occurs in user code. */
bool event_needs_kernel(const struct event *event);
/* The samples a second to expect from a busy CPU. */
uint64_t event_expected_hz(const struct event *event);
/* Whether the event's rate may be lowered. Its samples must state their period for that. */
bool event_can_slow(const struct event *event);
/* Returns the event's rate when the profiler has to take `divisor` times fewer samples. */
struct rate event_slowed(const struct event *event, unsigned divisor);
/* Returns the nanoseconds between a timer's samples, at that rate. */
uint64_t event_timer_period(const struct event *event, unsigned divisor);
/* Refuses a rate that the kernel would refuse, or silently lower. */
MUST_USE struct error *event_check_rate(const struct event *event);
