/* What each of a CPU's rings is for: its event's attributes, and its size. */
#pragma once

#include <linux/perf_event.h>

#include "events/sampler.h"

enum ring_role {
	RING_SAMPLES,
	RING_RESERVE, /* takes an event's samples, without their stacks, while those are shed */
	RING_MAPPINGS,
	RING_SWITCHES, /* see switches.h */
};

/* Where memory is short, less is asked for. */
struct ring_budget {
	size_t largest; /* ring */
	size_t copy;	/* of a user stack; 0 for none */
};

struct ring_budget ring_budget_for(const struct sampler_config *config, size_t largest);
/* Says what the budget falls short of. */
void ring_budget_explain(const struct sampler_config *config, struct ring_budget budget,
			 bool is_locked_out, struct texts *notes);
/* `event` matters for the first two roles. */
size_t ring_size(const struct sampler_config *config, struct ring_budget budget,
		 enum ring_role role, const struct event *event);
struct perf_event_attr ring_attr(const struct sampler_config *config, struct ring_budget budget,
				 enum ring_role role, const struct event *event);
