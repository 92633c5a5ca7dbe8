/* What each of a CPU's rings is for: its event's attributes, and its size. */
#pragma once

#include <linux/perf_event.h>

#include "events/sampler/sampler.h"

enum ring_role {
	RING_SAMPLES,
	RING_RESERVE, /* takes an event's samples, without their stacks, while those are shed */
	/* An exhaustive event must lose no sample for the sake of its stack, and its bursts are
	 * over before anyone could shed those. So it is opened twice, as a group: see merge.h. */
	RING_COPIES,
	RING_ALL, /* also an event's only ring, where it has no stack copies */
	RING_MAPPINGS,
	RING_SWITCHES, /* says when off-cpu threads run again; see offcpu.h */
};

/* Where memory is short, less is asked for. */
struct ring_budget {
	size_t largest;		 /* ring */
	size_t copy;		 /* of a user stack; 0 for none */
	bool spares_breakpoints; /* each gets one debug register, and so no copies */
};

struct ring_budget ring_budget_for(const struct sampler_config *config, size_t largest);
/* Says what the budget falls short of. */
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
