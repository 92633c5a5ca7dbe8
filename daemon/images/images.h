/* Owns all that turns sampled files into images: the image cache, the frame sources, the namer of
 * scripts, and the copy LRU. */
#pragma once

#include "daemon/images/lock_waits.h"
#include "daemon/sources/script/naming.h"

struct images {
	struct db_copy_lru *copy_lru;
	struct frame_sources sources;
	struct script_namer *scripts;
	struct image_cache *cache;
	struct lock_waits *lock_waits;
};

/* `db` and `registry` are borrowed. Do not move `out` afterwards. */
void images_open(struct db_quota *db, struct runtime_registry *registry, struct images *out);
/* Finishes the copies that are under way. Accepts all zeroes. Returns false, and frees no more, if
 * the caller has a thread that `is_stuck`, or an image thread is. That thread may then still use
 * `images` and `db`. */
bool images_close(struct images *images, bool is_stuck);
