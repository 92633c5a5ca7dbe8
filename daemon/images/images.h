/* Owns all that turns sampled files into images: the image cache, the frame sources, and the copy
 * LRU that both use. */
#pragma once

#include "daemon/images/cache.h"

struct images {
	struct db_copy_lru *copy_lru;
	struct frame_sources sources;
	struct image_cache *cache;
};

/* `db` is borrowed. Do not move `out` afterwards. */
void images_open(struct db_quota *db, struct images *out);
/* Accepts all zeroes. Returns false if a thread is stuck, which may then still use `images` and
 * `db`. */
bool images_close(struct images *images);
/* Only finishes the copies that are under way, for a process that ends while `images` is in use. */
void images_abandon(struct images *images);
