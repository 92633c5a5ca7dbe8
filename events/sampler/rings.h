/* What each of a CPU's rings is for: its event's attributes, and its size. */
#pragma once

#include <linux/perf_event.h>

#include "events/sampler/sampler.h"

enum ring_role {
	RING_SAMPLES,
	RING_RESERVE, /* takes an event's samples, without their stacks, while those are shed */
	/* An exhaustive event must not lose samples because of their stacks, and its bursts end
	 * before stacks could be shed. So it is opened twice, as a group: see merge.h. */
	RING_COPIES,
	RING_ALL, /* also an event's only ring, where it has no stack copies */
	/* The two rings that the timer's BPF program writes to, and the timer itself, which has no
	 * ring: see timer.h. */
	RING_TRIMMED,
	RING_SPILLED,
	RING_TIMER,
	RING_MAPPINGS,
	RING_SWITCHES, /* says when off-cpu threads run again; see offcpu.h */
};

/* What the rings may use. It shrinks when memory or debug registers are short. */
struct ring_budget {
	size_t largest;		 /* the size of the largest ring */
	size_t copy;		 /* the bytes copied of each user stack; 0 for none */
	bool spares_breakpoints; /* one debug register for each, so no stack copies */
	bool trims;		 /* the first event is a timer with the BPF program */
	bool walks;		 /* the BPF programs add language frames */
};

/* Whether the timer's BPF program could serve the first event. */
bool ring_can_trim(const struct sampler_config *config);
struct ring_budget ring_budget_for(const struct sampler_config *config, size_t largest, bool trims);
/* Adds a note for each way in which the budget falls short of the configuration. */
void ring_budget_explain(const struct sampler_config *config, struct ring_budget budget,
			 bool is_locked_out, struct texts *notes);
/* `event` and `encoding` matter for the roles that have samples. */
size_t ring_size(const struct sampler_config *config, struct ring_budget budget,
		 enum ring_role role, const struct event *event);
struct perf_event_attr ring_attr(const struct sampler_config *config, struct ring_budget budget,
				 enum ring_role role, const struct event *event,
				 const struct encoding *encoding);

static inline bool ring_has_samples(enum ring_role role)
{
	return role < RING_MAPPINGS;
}

static inline bool ring_follows_threads(const struct sampler_config *config, enum ring_role role,
					const struct event *event)
{
	/* On a whole CPU, a breakpoint would trap in every process that uses its address. */
	return config->by_thread ||
	       (config->thread_count && ring_has_samples(role) && event_watches_process(event));
}
