/* Finds the incidents in a range. doc/incidents.md has the rules. */
#pragma once

#include "pp/incidents/incident.h"

enum incident_depth {
	INCIDENTS_COUNTED, /* quickly: no functions, and earlier days only if there is an incident
			    */
	INCIDENTS_EXPLAINED,
};

/* Only the query's selection and its places for debug files count. The usual levels come from the
 * time before the range too. `out` must start zeroed, and must be released even after an error. */
MUST_USE struct error *incidents_find(const struct query *query, enum incident_depth depth,
				      struct symbolizer *symbolizer, struct incidents *out);
