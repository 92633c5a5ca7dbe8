/* Adapts OProfile's event specifications to this machine, which may have no hardware counters. */
#pragma once

#include "events/open_errors.h"
#include "libcli/options.h"

#define DEFAULT_EVENT "CPU_CLK_UNHALTED:100000:0:1:1"

/* For each specification, or for the default if there are none, appends one that works on this
 * machine. A cycle event falls back to the timer if necessary, with a note. With USE_COUNT, the
 * given specifications have no count field. */
MUST_USE struct error *classic_events(const struct texts *specs, enum event_use use,
				      bool with_stacks, struct texts *out, struct texts *notes);
/* Splits a list of event specifications, and appends them to a struct texts. */
cli_setter append_events;
