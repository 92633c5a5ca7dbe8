/* What the text and the JSON of a contention report spell alike. */
#pragma once

#include "pp/contention/lines.h"

/* NULL where it is not known. */
const char *sharing_name(enum sharing sharing);
/* Each of these is to be freed, and empty where nothing is known. */
char *site_datum(const struct profile *profile, const struct site *site); /* counted[2].hits */
char *line_variables(const struct profile *profile, const struct cache_line *line);
char *location_function(const struct profile *profile,
			const struct location *location); /* else its image */
/* Appends the NUMA nodes of the site's CPUs, ascending. */
void site_nodes(const struct profile *profile, const struct site *site, struct numbers *out);
