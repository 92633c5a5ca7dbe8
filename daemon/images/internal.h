/* What the parts of the image cache share. */
#pragma once

#include <pthread.h>

#include "daemon/images/keep/rounds.h"
#include "daemon/images/load.h"
#include "daemon/runtimes/registry.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libdb/images/copy_lru.h"

#define READING_TIMEOUT (30 * SECOND)
/* So many files may wait to be read; more would not be read before their slice stops waiting. Only
 * the first stay open, with two descriptors each, and the others are parked. */
#define MAX_UNREAD 2048
#define MAX_OPEN 256

/* One version of one inode. */
struct known_image {
	atomic_uint refs;
	uint64_t device, inode; /* as mapping records give them */
	struct stat st;
	uint64_t mount_id;
	uint64_t path_hash;
	uint64_t root;	    /* root_number() of the process in which its debug file is sought */
	bool has_namesakes; /* other files may have this device, inode and path */
	bool is_local;	    /* the kernel always knows its current state */
	int64_t found_at;

	struct slice_slot slot; /* only the requesting thread uses it */

	/* Held until the image is read. */
	struct mapped_file *file;
	struct image_file found;
	bool is_parked;	 /* `found` was closed, and must be found again */
	bool needs_root; /* which is not ours, and may hold its debug file */

	/* Under the cache's lock. */
	int64_t verified_at;
	int64_t missed_at; /* when its path last failed to lead to it at once */
	bool ready;
	/* Loading failed for a passing reason, such as a full disk or a worker that could not
	 * start. */
	bool may_recover;

	struct image_info info; /* fixed once ready */
};

/* The cache's state for one sampled file. It lives as long as that file. */
struct image_request {
	struct file_lookup lookup;
	struct mapped_file *original; /* a copy of the file's `original`, with candidate pids */
	int64_t awaited_since;	      /* only the thread that awaits uses it */

	/* Under the cache's lock. */
	bool located;
	struct known_image *image;
};

struct file_list {
	struct mapped_file **at;
	size_t len, cap;
};

struct image_cache {
	struct db_quota *db;
	struct db_copy_lru *copy_lru;
	struct id_cache *id_cache;
	const struct frame_sources *sources;
	struct runtime_registry *registry;
	struct copier *copier;
	struct rounds rounds; /* the naming thread's */
	struct work_queue *locating, *reading;
	struct file_list requested; /* the requesting thread's, until it submits them */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	unsigned holds;
	struct file_list held; /* submitted while there are `holds` */
	struct intmap by_inode;
	struct texts notes;
	unsigned notes_given;
	int64_t notes_hour;
	_Atomic int64_t last_miss;
	atomic_uint unknown_files;
	atomic_bool wants_tables;
};

/* From known.c. */

struct known_image *known_image_ref(struct known_image *image);
void known_image_unref(struct known_image *image);
/* Call with the lock held. */
bool cache_may_add_note(struct image_cache *cache);
void known_image_read(void *context, void *worker, void *job);
struct work_key work_key_of_file(const struct mapped_file *file);
/* Call with the lock held. */
struct known_image *known_image_at(struct image_cache *cache, const struct mapping *mapping);
/* For intmap_sweep(). Drops the image if nothing uses it, or if `everything` is not NULL. */
bool known_image_evict(void *value, void *everything);
uint64_t hash_of_path(const struct mapped_file *file);
/* Queues the image to be read. Takes over `found`, and returns a reference. With a `key`, the image
 * is cached. */
struct known_image *known_image_start(struct image_cache *cache, struct mapped_file *file,
				      const struct mapping *key, struct image_file found,
				      int64_t now);
/* Call with the lock held, or once the image is ready. */
bool known_image_is_due(const struct known_image *image, int64_t now);
/* Returns a reference to the cached image if it matches `st` and `mount_id`; or, with `st` NULL, if
 * the file was seen unchanged at some time since the sample. Otherwise returns NULL. */
struct known_image *known_image_reuse(struct image_cache *cache, const struct mapped_file *file,
				      const struct mapping *key, const struct stat *st,
				      uint64_t mount_id, int64_t now);
/* Call with the lock held. Never blocks. One check serves all samples that came before it. */
bool known_image_verify(struct known_image *image, const char *path, int64_t sampled_at);
/* Most new processes run files that are known already. If that is certain without waiting, their
 * samples need not be set aside, and no other thread need wake. Returns a reference, or NULL. */
struct known_image *known_image_recognise(struct image_cache *cache,
					  const struct mapped_file *file);

/* From locate.c. It may block. Returns a reference, or NULL. */
struct known_image *locate_image(struct image_cache *cache, struct mapped_file *file);
