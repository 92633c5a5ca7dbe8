/* The one pass over a database's rows. */
#pragma once

#include "pp/profile/profile.h"

/* Fills the profile's buckets, locations, totals and coverage, with the names that the database
 * holds. Applies the whole selection except its symbols. */
MUST_USE struct error *scan_database(struct profile *profile, unsigned keys, struct texts *notes);
