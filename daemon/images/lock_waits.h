/* Finds the waits of a slice that seemed idle, but whose functions show that they are for a lock.
 * Use from one thread. */
#pragma once

#include "daemon/count/slice.h"
#include "daemon/images/cache.h"

struct lock_waits;

/* `db` is the database's directory, borrowed. */
NOT_NULL struct lock_waits *lock_waits_new(int db);
/* Changes the labels of those rows, and sets the `locks` of the files that it looks at. Call it
 * before the slice is translated. `begun` is as for image_cache_await(). */
void lock_waits_relabel(struct lock_waits *lock_waits, struct image_cache *cache,
			struct raw_slice *slice, int64_t begun);
/* No file's `locks` may be used afterwards. */
void lock_waits_free(struct lock_waits *lock_waits);
