/* Makes the database's entry for an image, wherever the image came from: the daemon, a perf.data,
 * an OProfile session or a JIT runtime. */
#pragma once

#include "libbase/symtab.h"
#include "libdb/format/tables.h"
#include "libdb/quota.h"
#include "libimage/facts.h"

/* Stores an image's facts and symbols under images/. */
MUST_USE struct error *image_entry_store(struct db_quota *db, const char *id,
					 const struct image_facts *facts,
					 const struct symtab *symbols);
/* Fills in an image's id, build id, debug link and flags, for a slice's table of images. */
void image_entry_describe(struct db_tables *tables, const char *id, const struct image_facts *facts,
			  struct db_image *out);
