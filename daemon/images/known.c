/* Reads each version of a file once for the image cache, and tells when it is met again. */
#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "daemon/files/text_file.h"
#include "daemon/images/internal.h"
#include "daemon/threads/budget.h"
#include "libbase/os/file.h"

#define MAX_CACHED 8192
#define MAX_NOTES 20 /* in an hour */
#define STORING_RETRY MINUTE

struct known_image *known_image_ref(struct known_image *image)
{
	atomic_fetch_add(&image->refs, 1);
	return image;
}

void known_image_unref(struct known_image *image)
{
	if (!image || atomic_fetch_sub(&image->refs, 1) != 1)
		return;
	image_info_release(&image->info);
	budget_set(BUDGET_TABLES, unwind_tables_size());
	free(image);
}

bool cache_may_add_note(struct image_cache *cache)
{
	int64_t hour = clock_monotonic() / HOUR;

	cache->notes_given = hour == cache->notes_hour ? cache->notes_given : 0;
	cache->notes_hour = hour;
	return cache->notes_given++ < MAX_NOTES;
}

static struct error *load(struct image_cache *cache, struct worker *worker,
			  struct mapped_file *file, struct image_file *found,
			  struct image_info *info)
{
	if (found->fd < 0)
		return image_load_kernel_code(cache->db, file, info);
	if (mapped_file_is_dump(file)) {
		error_free(
			image_load_dump(worker, found->fd, info)); /* its names say what is wrong */
		return NULL;
	}
	if (found->member.size)
		return image_load_member(cache->copy_lru, cache->id_cache, worker, found,
					 file->path, info);
	struct error *err =
		image_load_file(cache->db, cache->id_cache, worker, found, file->path, info);

	if (info->facts.segments.len)
		copier_request(cache->copier, file, info->id, &info->facts, found);
	return err;
}

/* Returns a number that identifies the directory, or 0 if `root` is -1. */
static uint64_t root_number(int root)
{
	struct stat st;

	return fstat(root, &st) == 0 ? hash_word(hash_word(hash_seed, st.st_dev), st.st_ino) : 0;
}

/* Whether `st` and `mount_id` describe the version of the file that was read. */
static bool is_same_version(const struct known_image *image, const struct stat *st,
			    uint64_t mount_id)
{
	return st->st_size == image->st.st_size && mount_id == image->mount_id &&
	       (!image->has_namesakes || st->st_dev == image->st.st_dev) &&
	       memcmp(&st->st_ctim, &image->st.st_ctim, sizeof(st->st_ctim)) == 0;
}

static void examine(struct image_cache *cache, struct known_image *image,
		    const struct mapped_file *file)
{
	registry_examine(cache->registry, image->found.fd, &image->st, &file->mapping);
}

static void park(struct known_image *image)
{
	image->is_parked = true;
	image->needs_root = image->found.root >= 0 && !is_own_root(image->found.root);
	fd_close(&image->found.fd);
	fd_close(&image->found.root);
}

static struct error *unpark(struct image_cache *cache, struct known_image *image,
			    const struct mapped_file *file)
{
	struct stat st;
	scoped(fd_close) int path = find_mapped_file(file, &st);

	image->found.fd = path < 0 ? -1 : file_reopen(path);
	image->found.root = find_process_root(file);
	if (root_number(image->found.root) != image->root)
		fd_close(&image->found.root);
	image->info.worth_retrying =
		image->found.fd < 0 || st.st_dev != image->st.st_dev ||
		st.st_ino != image->st.st_ino ||
		!is_same_version(image, &st, fs_mount_id_of(image->found.fd, &st)) ||
		(image->needs_root && image->found.root < 0);
	if (image->info.worth_retrying)
		return error_failed("it was out of reach when its turn came to be read");
	examine(cache, image, file);
	return NULL;
}

void known_image_read(void *context, void *worker, void *job)
{
	struct image_cache *cache = context;
	struct known_image *image = job;
	struct mapped_file *file = TAKE(image->file);
	struct image_info *info = &image->info;

	info->wants_table = cache->wants_tables;
	struct error *err = image->is_parked ? unpark(cache, image, file) : NULL;

	err = err ?: load(cache, worker, file, &image->found, info);

	image_file_close(&image->found);
	pthread_mutex_lock(&cache->lock);
	image->ready = true;
	image->may_recover =
		err && !info->stored && !info->is_too_large &&
		(err->errnum || info->facts.segments.len || file->kind != DB_IMAGE_ELF);
	if (info->table.serial && unwind_tables_size() > budget_limit(BUDGET_TABLES) / 4)
		intmap_sweep(&cache->by_inode, known_image_evict, NULL);
	if (info->table.serial && unwind_tables_size() > budget_lasting_limit(BUDGET_TABLES)) {
		unwind_table_release(&info->table);
		if (cache_may_add_note(cache))
			texts_add(
				&cache->notes,
				"no callers for %s: unwind tables have filled their share of --max-memory",
				file->path);
	}
	budget_set(BUDGET_TABLES, unwind_tables_size());
	if (err && !(image->may_recover && file->attempts) && cache_may_add_note(cache))
		error_to_note(error_wrap(err, "no names for %s", file->path), &cache->notes);
	else
		error_free(err);
	pthread_cond_broadcast(&cache->progress);
	pthread_mutex_unlock(&cache->lock);
	mapped_file_unref(file);
	known_image_unref(image);
}

static uint64_t cache_key(const struct mapping *mapping)
{
	return hash_word(hash_word(hash_seed, mapping->device), mapping->inode);
}

struct work_key work_key_of_file(const struct mapped_file *file)
{
	const struct mapping *mapping = file->kind == DB_IMAGE_JIT && file->original
						? &file->original->mapping
						: &file->mapping;

	return mapping->device ? (struct work_key){ cache_key(mapping), mapping->device }
			       : (struct work_key){ 0 };
}

struct known_image *known_image_at(struct image_cache *cache, const struct mapping *mapping)
{
	struct known_image *image = intmap_get(&cache->by_inode, cache_key(mapping));

	return image && image->device == mapping->device && image->inode == mapping->inode ? image
											   : NULL;
}

bool known_image_evict(void *value, void *everything)
{
	struct known_image *image = value;
	bool drop = everything || image->refs == 1;

	if (drop)
		known_image_unref(image);
	return drop;
}

uint64_t hash_of_path(const struct mapped_file *file)
{
	return hash_text(file->path);
}

static bool has_root_of(const struct known_image *image, const struct mapped_file *file)
{
	scoped(fd_close) int root = find_process_root(file);

	return root_number(root) == image->root;
}

/* Whether the device and inode in a mapping record are enough to identify this image. Where stat()
 * reports another device, the file system has several trees that may each use the inode number, so
 * the path must match too. */
static bool is_told_by_numbers(const struct known_image *image, const struct mapped_file *file)
{
	return !image->has_namesakes &&
	       (image->st.st_dev == image->device || image->path_hash == hash_of_path(file));
}

struct known_image *known_image_start(struct image_cache *cache, struct mapped_file *file,
				      const struct mapping *key, struct image_file found,
				      int64_t now)
{
	struct known_image *image = ecalloc(1, sizeof(*image));

	*image = (struct known_image){ .refs = 1,
				       .st = found.st,
				       .mount_id = found.fd < 0
							   ? 0
							   : fs_mount_id_of(found.fd, &found.st),
				       .path_hash = hash_of_path(file),
				       .root = root_number(found.root),
				       .has_namesakes = fs_repeats_inodes(found.fd),
				       .is_local = fs_is_local(found.fd, &found.st),
				       .found_at = now,
				       .verified_at = now,
				       .file = mapped_file_ref(file),
				       .found = found };
	if (file->kind == DB_IMAGE_ELF && !mapped_file_is_dump(file)) {
		if (work_queue_backlog(cache->reading) < MAX_OPEN)
			examine(cache, image, file);
		else
			park(image);
	}
	if (key) {
		image->device = key->device;
		image->inode = key->inode;
		pthread_mutex_lock(&cache->lock);
		for (int all = 0; cache->by_inode.len >= (all ? MAX_CACHED / 2 : MAX_CACHED); all++)
			intmap_sweep(&cache->by_inode, known_image_evict, all ? cache : NULL);
		known_image_unref(
			intmap_put(&cache->by_inode, cache_key(key), known_image_ref(image)));
		pthread_mutex_unlock(&cache->lock);
	}
	work_queue_push_for(cache->reading, known_image_ref(image), work_key_of_file(file));
	work_queue_kick(cache->reading);
	return image;
}

bool known_image_is_due(const struct known_image *image, int64_t now)
{
	return image->may_recover && now - image->found_at >= STORING_RETRY;
}

struct known_image *known_image_reuse(struct image_cache *cache, const struct mapped_file *file,
				      const struct mapping *key, const struct stat *st,
				      uint64_t mount_id, int64_t now)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = known_image_at(cache, key);
	bool good = image && !(image->ready && image->info.worth_retrying);

	if (good && st) {
		good = is_same_version(image, st, mount_id);
		image->verified_at = good ? now : image->verified_at;
	} else if (good) {
		good = is_told_by_numbers(image, file) && image->verified_at >= file->sampled_at &&
		       unchanged_since_sample(&image->st, file);
	}
	image = good && !known_image_is_due(image, now) ? known_image_ref(image) : NULL;
	/* Containers may share a file, but not the names from a debug file in one of them. */
	bool may_be_private = image && (!image->ready || image->info.id[DB_HASH_DIGITS]);

	pthread_mutex_unlock(&cache->lock);
	if (may_be_private && !has_root_of(image, file))
		known_image_unref(TAKE(image));
	return image;
}

bool known_image_verify(struct known_image *image, const char *path, int64_t sampled_at)
{
	struct stat st;
	uint64_t mount_id;

	if (image->verified_at >= sampled_at)
		return true;
	if (!image->is_local || image->missed_at >= sampled_at)
		return false;
	int64_t now = clock_monotonic();
	bool is_same = find_path_in_cache(path, &st, &mount_id) && st.st_dev == image->device &&
		       st.st_ino == image->inode && is_same_version(image, &st, mount_id);

	*(is_same ? &image->verified_at : &image->missed_at) = now;
	return is_same;
}

struct known_image *known_image_recognise(struct image_cache *cache, const struct mapped_file *file)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = cache->holds ? NULL : known_image_at(cache, &file->mapping);
	bool is_it = image && image->ready && !image->may_recover && !image->info.worth_retrying &&
		     !image->info.id[DB_HASH_DIGITS] && is_told_by_numbers(image, file) &&
		     known_image_verify(image, file->raw_path, file->sampled_at) &&
		     /* This version was there before the sample, and still is. */
		     (image->found_at + SECOND < file->sampled_at ||
		      unchanged_since_sample(&image->st, file));

	image = is_it ? known_image_ref(image) : NULL;
	pthread_mutex_unlock(&cache->lock);
	return image;
}
