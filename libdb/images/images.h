/* images/ID/: the symbols and other facts taken from a binary while it could still be read. Sealing
 * takes names from here. Any thread may call these; nothing else refers to a directory until it is
 * complete. */
#pragma once

#include "libbase/strpool.h"
#include "libbase/symtab.h"
#include "libdb/quota.h"

/* Stores the symbols and `facts`, which are the caller's own bytes. Images take at most half of
 * the cap. */
MUST_USE struct error *db_image_store(struct db_quota *quota, const char *id,
				      const struct buf *facts, const struct symtab *symbols);
MUST_USE struct error *db_image_load_facts(int db, const char *id, struct buf *out);
MUST_USE struct error *db_image_load_symbols(int db, const char *id, struct symtab *out);

/* Store and load an image's unwind table. It is only a cache: it is not synced, and is deleted with
 * the symbols. */
MUST_USE struct error *db_image_store_table(struct db_quota *quota, const char *id,
					    const struct buf *table);
MUST_USE struct error *db_image_load_table(int db, const char *id, struct buf *out);
uint64_t db_image_table_size(int db, const char *id); /* 0 if there is none */

/* A pinned image is never collected. Pin it before looking for it. */
void db_image_pin(struct db_quota *quota, const char *id);
void db_image_unpin(struct db_quota *quota, const char *id);
uint64_t db_images_size(struct db_quota *quota); /* without the copies */
uint64_t db_copies_size(struct db_quota *quota);
/* Deletes the images last sampled before `cutoff`. If images take more than twice `goal`, also
 * deletes the symbols of the oldest until they take `goal`. Call db_measure() afterwards. */
void db_images_collect(struct db_quota *quota, uint64_t goal, int64_t cutoff);

/* The files of an image's directory. */
enum db_image_files {
	DB_IMAGE_NAMES,
	DB_IMAGE_COPIES,
	DB_IMAGE_DRAFTS, /* copies being written; a claim covers their size */
};

struct db_image_size {
	uint64_t copies, rest;
};

struct db_image_size db_image_measure(int db, const char *id);
struct db_image_size db_images_measure(int db);
/* Appends the names of an image's files of the kind DB_IMAGE_COPIES. */
void db_image_list_copies(int db, const char *id, struct texts *out);
/* Deletes one kind of an image's files, and its directory if that is then empty. */
void db_image_remove(int db, const char *id, enum db_image_files which);

/* Loads each image's symbols once. Set `db` and leave the rest zero. Use from one thread. */
struct db_symbol_cache {
	int db;
	struct strpool ids;
	VEC(struct symtab *) tables;
	int errnum; /* the errno of a failed load that may succeed later; else 0 */
};

/* Returns an image's symbols, which are empty if they are missing or damaged. Valid until the cache
 * is released. */
const struct symtab *db_symbol_cache_get(struct db_symbol_cache *cache, const char *id);
/* Leaves the cache empty and usable. */
void db_symbol_cache_release(struct db_symbol_cache *cache);
