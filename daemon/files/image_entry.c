#include "daemon/files/image_entry.h"

#include "libdb/images/images.h"

struct error *image_entry_store(struct db_quota *db, const char *id,
				const struct image_facts *facts, const struct symtab *symbols)
{
	scoped(buf_release) struct buf bytes = { 0 };

	image_facts_encode(facts, &bytes);
	return db_image_store(db, id, &bytes, symbols);
}

void image_entry_describe(struct db_tables *tables, const char *id, const struct image_facts *facts,
			  struct db_image *out)
{
	out->id = strpool_add(&tables->strings, id);
	out->build_id = strpool_add(&tables->strings, facts->build_id);
	out->debuglink = strpool_add(&tables->strings, facts->debuglink);
	out->debuglink_crc = facts->debuglink_crc;
	out->flags = (facts->flags & IMAGE_ALL_SYMBOLS ? DB_IMAGE_ALL_SYMBOLS : 0U) |
		     (facts->flags & IMAGE_HAS_LINES ? DB_IMAGE_HAS_LINES : 0U);
}
