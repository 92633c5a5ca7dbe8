/* Where samples come from, if not from a database on disk. It gives their names and lines too.
 */
#pragma once

#include "libdb/read/snapshot.h"

struct profile;

struct upstream {
	/* As scan_database(). */
	struct error *(*scan)(struct upstream *upstream, struct profile *profile, unsigned needs);
	/* As db_held_range(). */
	struct error *(*held)(struct upstream *upstream, struct db_range *out);
	void (*close)(struct upstream *upstream);
};
