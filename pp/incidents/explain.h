/* Looks for the function behind an incident, and for what happened to its service just then. */
#pragma once

#include "pp/incidents/incident.h"

/* The query's selection has the event of CPU time. */
MUST_USE struct error *incident_explain(const struct query *query, struct services *services,
					struct symbolizer *symbolizer, struct incident *incident);
/* Returns the worst time of an incident, and the calm before it. */
struct sides incident_sides(const struct incident *incident);
