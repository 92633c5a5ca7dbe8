/* The image cache finds out, on threads of its own, which content each sampled file had. A file is
 * read only once for as long as its device, inode, size, change time and file system identity stay
 * the same. */
#pragma once

#include "daemon/images/keep/rounds.h"
#include "daemon/images/load.h"
#include "daemon/runtimes/registry.h"
#include "libdb/images/copy_lru.h"

struct image_cache;

/* The arguments are borrowed. `registry` hears of each new file. */
NOT_NULL struct image_cache *image_cache_new(struct db_copy_lru *copy_lru,
					     const struct frame_sources *sources,
					     struct runtime_registry *registry);
/* Returns false if a thread is stuck, which may then still use what was borrowed. */
bool image_cache_free(struct image_cache *cache);
/* Never blocks. Work begins when the requests are submitted, so that it can take a whole batch
 * of samples into account. Call both from one thread, and make the result the file's `lookup` in
 * between. */
const struct file_lookup *image_cache_request(struct image_cache *cache, struct mapped_file *file);
/* Whether a process that started at `born_at` and was sampled at `sampled_at` has loaded the same
 * version of this requested source. Never blocks, and returns false if that is uncertain. */
bool image_cache_is_current(struct image_cache *cache, const struct mapped_file *source,
			    int64_t born_at, int64_t sampled_at);
/* Returns whether any of the files was not recognised at once. */
bool image_cache_submit(struct image_cache *cache);
/* Returns when a file last turned out to be new, or gone; at first, when the cache was created. */
int64_t image_cache_last_miss(struct image_cache *cache);
/* How many sampled files were unknown or gone, however old they were. */
unsigned image_cache_unknown_files(struct image_cache *cache);
/* Waits for a requested file, with a timeout that files awaited with the same `begun` share.
 * Returns NULL if there is no image info. The result lives as long as the file. */
const struct image_info *image_cache_await(struct image_cache *cache,
					   const struct mapped_file *file, int64_t begun);
/* Images that are read from now on get unwind tables, as long as those fit in memory. */
void image_cache_want_tables(struct image_cache *cache, bool wants);
/* Gets a file's unwind table. Never blocks. Returns false while a requested file is being read. */
bool image_cache_table(struct image_cache *cache, const struct mapped_file *file,
		       const struct unwind_table **out);
/* Counts a slice's samples of an awaited file in the copy LRU, which decides whether the file is
 * worth a copy. */
void image_cache_count(struct image_cache *cache, struct mapped_file *file, uint64_t samples);
/* Adds warnings about images. They share the cache's hourly limit. */
void image_cache_add_notes(struct image_cache *cache, const struct texts *notes);
/* Returns where to note an awaited file's sampled addresses, so that their sources are kept; or
 * NULL. */
struct round *image_cache_round(struct image_cache *cache, struct mapped_file *file,
				const struct image_info *info);
/* Ends a slice: starts keeping those sources, and waits briefly for the copies in progress. */
void image_cache_await_copies(struct image_cache *cache);
/* Forgets every image. */
void image_cache_clear(struct image_cache *cache);
/* Holds back the files that are submitted from now on, because the database is about to be emptied
 * and their names would go with it. */
void image_cache_hold(struct image_cache *cache);
/* Ends a hold, once the database is empty. Any thread may call it. */
void image_cache_start_afresh(struct image_cache *cache);
/* Forgets the images that nothing maps, so that the database may delete them. */
void image_cache_trim(struct image_cache *cache);
/* Moves out the warnings so far. */
void image_cache_take_notes(struct image_cache *cache, struct texts *notes);
