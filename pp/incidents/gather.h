/* Gathers single stretches into incidents: what recurs becomes one entry, a service's habits and
 * the mere effects of other incidents go, and the rest are ranked. */
#pragma once

#include "pp/incidents/incident.h"

/* Marks the waits for a CPU with the service that took the CPUs, and drops the stretches that
 * another one already tells of. */
void gather_effects(struct incidents *incidents);
/* Joins the stretches of each service and measure that has many. `start` is that of the data. */
void gather_frequent(struct incidents *incidents, int64_t start);
/* Joins the remaining ones where a few have the same function. */
void gather_alike(struct incidents *incidents);
/* Drops the times that ended before `since`, and the incidents that have no others. */
void gather_since(struct incidents *incidents, int64_t since);
/* Sorts the incidents, the worst first. */
void gather_rank(struct incidents *incidents);
