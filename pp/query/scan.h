/* The one pass over a database's rows. */
#pragma once

#include "pp/profile/profile.h"

/* Fills the profile's cells, places, totals and coverage, with the names that the database holds.
 * Applies all of the selection but its symbols. */
MUST_USE struct error *scan_database(struct profile *profile, unsigned keys, struct texts *notes);
