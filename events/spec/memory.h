/* The events by which a machine samples its loads and stores. */
#pragma once

#include "events/pmu.h"

/* Appends Intel's, AMD's or Arm's events, if sysfs lists them. It does not try to open them. */
void memory_events_find(const struct pmus *pmus, struct event_list *out);
