/* The one pass over a database's rows. */
#pragma once

#include "pp/profile/profile.h"

/* Fills the profile's buckets, locations, totals and coverage, with the names that the database
 * holds. Applies the whole selection except its symbols. With `takes_lumps`, an image's unnamed
 * code may be one location, even if it could get names; see db_keeps_unnamed(). */
MUST_USE struct error *scan_database(struct profile *profile, unsigned keys, bool takes_lumps,
				     struct texts *notes);
