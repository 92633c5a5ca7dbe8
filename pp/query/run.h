/* Runs a query: scans its samples, names their locations, and applies the selection. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* The query must outlive the profile. Warnings go to the symbolizer's notes. `out` must start
 * zeroed, and must be released even after an error. */
MUST_USE struct error *query_run(const struct query *query, struct symbolizer *symbolizer,
				 struct profile *out);

/* For callers with a scan of their own. query_scan_keys() returns the keys that the scan must keep
 * apart: the query's keys and all that they imply. query_complete() runs the steps after the
 * scan. */
unsigned query_scan_keys(const struct query *query);
MUST_USE struct error *query_complete(struct profile *profile, unsigned keys,
				      struct symbolizer *symbolizer);
