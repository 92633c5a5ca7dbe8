/* What the database keeps of an image, however that was found: by the daemon, in a perf.data, in an
 * OProfile session, or from a runtime. */
#pragma once

#include "libbase/symtab.h"
#include "libdb/format/tables.h"
#include "libdb/quota.h"
#include "libimage/facts.h"

/* Stores its facts and symbols under images/. */
MUST_USE struct error *image_entry_store(struct db_quota *db, const char *id,
					 const struct image_facts *facts,
					 const struct symtab *symbols);
/* Fills in its id, build id, debug link and flags, for a slice's table of images. */
void image_entry_describe(struct db_tables *tables, const char *id, const struct image_facts *facts,
			  struct db_image *out);
