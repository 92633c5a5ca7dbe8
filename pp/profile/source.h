/* A source of samples other than a database on disk. It also supplies their names and lines. */
#pragma once

#include "libdb/read/snapshot.h"

struct profile;

struct sample_source {
	/* Works like scan_database(). */
	struct error *(*scan)(struct sample_source *source, struct profile *profile, unsigned keys,
			      struct texts *notes);
	/* Works like db_held_range(). */
	struct error *(*held)(struct sample_source *source, struct db_range *out);
	void (*close)(struct sample_source *source);
};
