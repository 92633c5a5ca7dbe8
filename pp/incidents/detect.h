/* Finds the stretches in which a measure of a service was out of the ordinary. */
#pragma once

#include "pp/incidents/activity.h"

/* Appends an incident for each stretch, with no explanation yet. `cpus` counts those of a host. */
void incidents_detect(const struct activity *activity, uint32_t cpus, uint32_t hosts,
		      struct incidents *out);
