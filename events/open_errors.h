/* Explains why the kernel refused an event, and what would work. */
#pragma once

#include "events/probe.h"

NOT_NULL struct error *perf_explain(const struct event *event, enum event_use use,
				    struct perf_target target, int errnum);
/* Refuses an event that occurs only in code that this process may not or will not see. */
MUST_USE struct error *perf_check_visible(const struct event *event, bool user_only);
