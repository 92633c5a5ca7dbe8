/* Runs a query: scans its samples, has them named, and selects among them. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* The query must outlive the profile. Warnings go to the symbolizer's notes. Release `out`, which
 * starts as zeroes, whatever the result. */
MUST_USE struct error *query_run(const struct query *query, struct symbolizer *symbolizer,
				 struct profile *out);

/* For another scan than that of query_run(): the keys that it must keep apart, which are the
 * query's and all that those imply; and the steps that follow it. */
unsigned query_scan_keys(const struct query *query);
MUST_USE struct error *query_complete(struct profile *profile, unsigned keys,
				      struct symbolizer *symbolizer);
