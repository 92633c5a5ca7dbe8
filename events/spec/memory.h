/* The events by which a machine samples its loads and stores. */
#pragma once

#include "events/pmu.h"

/* Appends Intel's, AMD's or Arm's, if sysfs lists them. Whether they can be opened is not tried. */
void memory_events_find(const struct pmus *pmus, struct event_list *out);
