/* OProfile's event specifications, on machines that may have no counters. */
#pragma once

#include "events/open_errors.h"
#include "libcli/options.h"

#define DEFAULT_EVENT "CPU_CLK_UNHALTED:100000:0:1:1"

/* Appends, for each of the specifications or for the default, one that this machine can take. A
 * cycle event becomes the timer where it must, with a note. For USE_COUNT they have no count. */
MUST_USE struct error *classic_events(const struct texts *specs, enum event_use use,
				      bool with_stacks, struct texts *out, struct texts *notes);
/* Appends the items of a list of them to a struct texts. */
cli_setter append_events;
