/* Names and labels that the text and JSON reports on contention share. */
#pragma once

#include "pp/contention/lines.h"

/* Returns NULL for SHARING_UNKNOWN. */
const char *sharing_name(enum sharing sharing);
/* The next three functions return text that the caller frees. It is empty if nothing is known. */
char *site_datum(const struct profile *profile, const struct site *site); /* "counted[2].hits" */
char *line_variables(const struct profile *profile, const struct cache_line *line);
char *location_function(const struct profile *profile,
			const struct location *location); /* or its image, if it has no name */
/* Appends the location_function() of a call and of each of its callers. */
void chain_functions(const struct profile *profile, uint32_t call, struct texts *out);
/* Appends the NUMA nodes of the site's CPUs, ascending. */
void site_nodes(const struct profile *profile, const struct site *site, struct numbers *out);
