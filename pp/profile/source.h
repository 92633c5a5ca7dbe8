/* Where samples come from, if not from a database on disk. It gives their names and lines too.
 */
#pragma once

#include "libdb/read/snapshot.h"

struct profile;

struct sample_source {
	/* As scan_database(). */
	struct error *(*scan)(struct sample_source *source, struct profile *profile, unsigned keys,
			      struct texts *notes);
	/* As db_held_range(). */
	struct error *(*held)(struct sample_source *source, struct db_range *out);
	void (*close)(struct sample_source *source);
};
