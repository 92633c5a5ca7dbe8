#include "daemon/images/cache.h"

#include <pthread.h>

#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "daemon/sources/script/source_file.h"
#include "daemon/threads/budget.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libimage/running/vdso.h"

#define MAX_CACHED 8192
#define MAX_OPEN 256 /* each holds two descriptors */
#define MAX_LOCATING 65536
#define MAX_NOTES 20 /* in an hour */
#define LOCATING_TIMEOUT (3 * SECOND)
#define READING_TIMEOUT (30 * SECOND)
#define STORING_RETRY MINUTE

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
	atomic_bool wants_tables;
};

static struct known_image *image_ref(struct known_image *image)
{
	atomic_fetch_add(&image->refs, 1);
	return image;
}

static void image_unref(struct known_image *image)
{
	if (!image || atomic_fetch_sub(&image->refs, 1) != 1)
		return;
	image_info_release(&image->info);
	budget_set(BUDGET_TABLES, unwind_tables_size());
	free(image);
}

static bool evict(void *value, void *everything);

/* Call with the lock held. */
static bool may_add_note(struct image_cache *cache)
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

static void read_image(void *context, void *worker, void *job)
{
	struct image_cache *cache = context;
	struct known_image *image = job;
	struct mapped_file *file = TAKE(image->file);
	struct image_info *info = &image->info;

	info->wants_table = cache->wants_tables;
	struct error *err = load(cache, worker, file, &image->found, info);

	image_file_close(&image->found);
	pthread_mutex_lock(&cache->lock);
	image->ready = true;
	image->may_recover =
		err && !info->stored && !info->is_too_large &&
		(err->errnum || info->facts.segments.len || file->kind != DB_IMAGE_ELF);
	if (info->table.serial && unwind_tables_size() > budget_limit(BUDGET_TABLES) / 4)
		intmap_sweep(&cache->by_inode, evict, NULL);
	if (info->table.serial && unwind_tables_size() > budget_limit(BUDGET_TABLES)) {
		unwind_table_release(&info->table);
		if (may_add_note(cache))
			texts_add(
				&cache->notes,
				"no callers for %s: unwind tables have filled their share of --max-memory",
				file->path);
	}
	budget_set(BUDGET_TABLES, unwind_tables_size());
	if (err && !(image->may_recover && file->attempts) && may_add_note(cache))
		error_to_note(error_wrap(err, "no names for %s", file->path), &cache->notes);
	else
		error_free(err);
	pthread_cond_broadcast(&cache->progress);
	pthread_mutex_unlock(&cache->lock);
	mapped_file_unref(file);
	image_unref(image);
}

static uint64_t cache_key(const struct mapping *mapping)
{
	return hash_word(hash_word(hash_seed, mapping->device), mapping->inode);
}

static struct work_key work_key_of(const struct mapped_file *file)
{
	const struct mapping *mapping = file->kind == DB_IMAGE_JIT && file->original
						? &file->original->mapping
						: &file->mapping;

	return mapping->device ? (struct work_key){ cache_key(mapping), mapping->device }
			       : (struct work_key){ 0 };
}

/* Call with the lock held. */
static struct known_image *cached(struct image_cache *cache, const struct mapping *mapping)
{
	struct known_image *image = intmap_get(&cache->by_inode, cache_key(mapping));

	return image && image->device == mapping->device && image->inode == mapping->inode ? image
											   : NULL;
}

static bool evict(void *value, void *everything)
{
	struct known_image *image = value;
	bool drop = everything || image->refs == 1;

	if (drop)
		image_unref(image);
	return drop;
}

static uint64_t hash_of_path(const struct mapped_file *file)
{
	return hash_bytes(file->path, strlen(file->path));
}

/* Returns a number that identifies the directory, or 0 if `root` is -1. */
static uint64_t root_number(int root)
{
	struct stat st;

	return fstat(root, &st) == 0 ? hash_word(hash_word(hash_seed, st.st_dev), st.st_ino) : 0;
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

/* Queues the image to be read. Takes over `found`, and returns a reference. With a `key`, the image
 * is cached. */
static struct known_image *start_reading(struct image_cache *cache, struct mapped_file *file,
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
	if (key) {
		image->device = key->device;
		image->inode = key->inode;
		pthread_mutex_lock(&cache->lock);
		for (int all = 0; cache->by_inode.len >= (all ? MAX_CACHED / 2 : MAX_CACHED); all++)
			intmap_sweep(&cache->by_inode, evict, all ? cache : NULL);
		image_unref(intmap_put(&cache->by_inode, cache_key(key), image_ref(image)));
		pthread_mutex_unlock(&cache->lock);
	}
	work_queue_push_for(cache->reading, image_ref(image), work_key_of(file));
	work_queue_kick(cache->reading);
	return image;
}

/* Call with the lock held, or once the image is ready. */
static bool is_due_again(const struct known_image *image, int64_t now)
{
	return image->may_recover && now - image->found_at >= STORING_RETRY;
}

/* Whether `st` and `mount_id` describe the version of the file that was read. */
static bool is_same_version(const struct known_image *image, const struct stat *st,
			    uint64_t mount_id)
{
	return st->st_size == image->st.st_size && mount_id == image->mount_id &&
	       (!image->has_namesakes || st->st_dev == image->st.st_dev) &&
	       memcmp(&st->st_ctim, &image->st.st_ctim, sizeof(st->st_ctim)) == 0;
}

/* Returns a reference to the cached image if it matches `st` and `mount_id`; or, with `st` NULL, if
 * the file was seen unchanged at some time since the sample. Otherwise returns NULL. */
static struct known_image *reuse(struct image_cache *cache, const struct mapped_file *file,
				 const struct mapping *key, const struct stat *st,
				 uint64_t mount_id, int64_t now)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = cached(cache, key);
	bool good = image && !(image->ready && image->info.worth_retrying);

	if (good && st) {
		good = is_same_version(image, st, mount_id);
		image->verified_at = good ? now : image->verified_at;
	} else if (good) {
		good = is_told_by_numbers(image, file) && image->verified_at >= file->sampled_at &&
		       unchanged_since_sample(&image->st, file);
	}
	image = good && !is_due_again(image, now) ? image_ref(image) : NULL;
	/* Containers may share a file, but not the names from a debug file in one of them. */
	bool may_be_private = image && (!image->ready || image->info.id[DB_HASH_DIGITS]);

	pthread_mutex_unlock(&cache->lock);
	if (may_be_private && !has_root_of(image, file))
		image_unref(TAKE(image));
	return image;
}

/* Takes over `opened`, whose descriptor is -1 if the file was not found. */
static struct known_image *image_of(struct image_cache *cache, struct mapped_file *file,
				    struct image_file opened, int64_t now)
{
	struct mapping key = file->mapping;

	if (file->mapping.is_shared && !stamp_precedes_sample(opened.st.st_mtim, file))
		image_file_close(&opened);
	int fd = opened.fd;
	bool is_dump = mapped_file_is_dump(file);

	if (opened.member.offset)
		key.inode = hash_word(key.inode, opened.member.offset);
	struct known_image *image =
		fd >= 0 ? reuse(cache, file, &key, &opened.st, fs_mount_id_of(fd, &opened.st), now)
			: NULL;

	if (!image && !is_dump && (fd < 0 || !id_cache_knows(cache->id_cache, fd, &opened.st)))
		cache->last_miss = now;
	if (image || fd < 0 || work_queue_backlog(cache->reading) >= MAX_OPEN ||
	    work_queue_is_hung(cache->reading, work_key_of(file), READING_TIMEOUT)) {
		image_file_close(&opened);
		return image;
	}
	opened.root = find_process_root(file);
	if (!is_dump)
		registry_examine(cache->registry, fd, &opened.st, &file->mapping);
	return start_reading(cache, file, &key, opened, now);
}

static struct image_file open_mapped(const struct mapped_file *file)
{
	struct image_file opened = IMAGE_FILE_NONE;
	scoped(fd_close) int found = find_mapped_file(file, &opened.st);

	opened.fd = found < 0 ? -1 : file_reopen(found);
	return opened;
}

/* Returns NULL if `copy` does not hold the bytes of the file's original. */
static struct known_image *find_original(struct image_cache *cache, struct mapped_file *file,
					 int copy, int64_t now)
{
	struct image_request *request = file->lookup->request;
	struct mapped_file *original = request->original = mapped_file_renew(file->original);

	memcpy(original->candidate_pids, file->candidate_pids, sizeof(original->candidate_pids));
	/* Skip the checks of file times: comparing the bytes shows whether the file has changed. */
	original->sampled_at = INT64_MAX;
	original->last_sampled_at = INT64_MAX;
	struct image_file opened = open_mapped(original);

	request->lookup.is_copy = find_copied_code(file, copy, opened.fd, &request->lookup.shift);
	if (request->lookup.is_copy)
		return image_of(cache, original, opened, now);
	request->lookup.is_no_copy = true;
	image_file_close(&opened);
	return NULL;
}

static struct known_image *find_copy_in_memory(struct image_cache *cache, struct mapped_file *file,
					       int64_t now)
{
	scoped(fd_close) int memory = find_process_memory(file);

	return find_original(cache, file, memory, now);
}

/* Looks for the code in a file that is no ELF file of its own. Takes over `opened`. */
static struct known_image *find_within(struct image_cache *cache, struct mapped_file *file,
				       struct image_file opened, int64_t now)
{
	struct file_lookup *lookup = &file->lookup->request->lookup;
	struct known_image *image =
		file->original ? find_original(cache, file, opened.fd, now) : NULL;
	bool has_code = lookup->is_copy || member_find(opened.fd, (uint64_t)opened.st.st_size,
						       file->mapping.offset, &opened.member);

	/* A runtime may keep its code in a file that it shares, or has deleted. */
	lookup->is_generated =
		!has_code && (file->mapping.is_shared || mapped_file_is_deleted(file));
	if (lookup->is_copy || lookup->is_generated) {
		image_file_close(&opened);
		return image;
	}
	lookup->shift = -opened.member.offset;
	if (!has_code) /* which says nothing of the rest of the file */
		opened.member.offset = file->mapping.offset + 1;
	return image_of(cache, file, opened, now);
}

static struct known_image *find_file(struct image_cache *cache, struct mapped_file *file,
				     int64_t now)
{
	struct known_image *image = reuse(cache, file, &file->mapping, NULL, 0, now);
	struct stat st = { 0 };
	uint64_t mount_id;

	if (!image && find_file_by_path(file, &st, &mount_id))
		image = reuse(cache, file, &file->mapping, &st, mount_id, now);
	if (image)
		return image;
	struct image_file opened = open_mapped(file);

	return opened.fd < 0 || mapped_file_is_dump(file) ||
			       is_whole_elf(opened.fd, (uint64_t)opened.st.st_size)
		       ? image_of(cache, file, opened, now)
		       : find_within(cache, file, opened, now);
}

/* A vDSO of another word size than ours is read from the process. If the process has exited, reuse
 * the last one read. */
static struct known_image *find_vdso(struct image_cache *cache, struct mapped_file *file,
				     int64_t now)
{
	const struct mapping *mapping = &file->mapping;
	bool is_ours = vdso_is_like_ours(mapping->start);
	const struct mapping key = { .inode = is_ours };
	struct image_file found = IMAGE_FILE_NONE;

	if (!is_ours)
		found.fd = vdso_open_theirs(file->candidate_pids[CANDIDATE_THREAD], mapping->start,
					    mapping->end - mapping->start);
	if (found.fd < 0) {
		pthread_mutex_lock(&cache->lock);
		struct known_image *image = cached(cache, &key);

		image = image && !(is_ours && is_due_again(image, now)) ? image_ref(image) : NULL;
		pthread_mutex_unlock(&cache->lock);
		if (image || !is_ours || (found.fd = vdso_open_ours()) < 0)
			return image;
	}
	fstat(found.fd, &found.st);
	return start_reading(cache, file, &key, found, now);
}

static struct known_image *image_of_capture(struct frame_capture *capture)
{
	struct known_image *image = capture ? ecalloc(1, sizeof(*image)) : NULL;

	if (image)
		*image = (struct known_image){ .refs = 1, .ready = true, .info.capture = capture };
	return image;
}

static struct known_image *find_source(struct image_cache *cache, const struct mapped_file *file,
				       int64_t now)
{
	struct kept_source kept = { 0 };
	struct image_info info = { 0 };

	if (source_file_keep(cache->copy_lru, cache->id_cache, file, &kept, &info.lines)) {
		memcpy(info.id, kept.id, sizeof(kept.id));
		info.is_newer = kept.is_newer;
		info.pinned_in = cache->db;
	} else if (!info.lines.starts.len) {
		return NULL;
	}
	struct known_image *image = ecalloc(1, sizeof(*image));

	*image = (struct known_image){ .refs = 1,
				       .device = kept.st.st_dev,
				       .inode = kept.st.st_ino,
				       .st = kept.st,
				       .mount_id = kept.mount_id,
				       .is_local = kept.is_in_reach,
				       .verified_at = now,
				       .ready = true,
				       .info = info };
	return image;
}

static struct known_image *find_image(struct image_cache *cache, struct mapped_file *file)
{
	int64_t now = clock_monotonic();

	vec_each(source, cache->sources) {
		if ((*source)->detect(file))
			return image_of_capture((*source)->capture(*source, file));
	}
	switch (file->kind) {
	case DB_IMAGE_ELF:
		return find_file(cache, file, now);
	case DB_IMAGE_VDSO:
		return find_vdso(cache, file, now);
	case DB_IMAGE_JIT:
		return find_copy_in_memory(cache, file, now);
	case DB_IMAGE_LANGUAGE:
		return find_source(cache, file, now);
	default:
		return start_reading(cache, file, NULL, IMAGE_FILE_NONE, now);
	}
}

static void settle_file(struct image_cache *cache, struct mapped_file *file,
			struct known_image *image)
{
	struct image_request *request = file->lookup->request;

	pthread_mutex_lock(&cache->lock);
	request->image = image;
	request->located = true;
	request->lookup.worth_retrying = !image;
	pthread_cond_broadcast(&cache->progress);
	pthread_mutex_unlock(&cache->lock);
}

static void locate_file(void *cache, void *unused, void *job)
{
	struct mapped_file *file = job;
	struct known_image *image = find_image(cache, file);

	(void)unused;
	if (file->lookup->request->located) /* a source, which is found again only to be copied */
		image_unref(image);
	else
		settle_file(cache, file, image);
	mapped_file_unref(file);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct image_cache *image_cache_new(struct db_copy_lru *copy_lru,
				    const struct frame_sources *sources,
				    struct runtime_registry *registry)
{
	struct image_cache *cache = ecalloc(1, sizeof(*cache));

	cache->db = db_copy_lru_quota(copy_lru);
	cache->copy_lru = copy_lru;
	cache->id_cache = id_cache_open(cache->db);
	cache->sources = sources;
	cache->registry = registry;
	cache->copier = copier_new(cache->copy_lru, cache->id_cache);
	cache->last_miss = clock_monotonic();
	pthread_mutex_init(&cache->lock, NULL);
	pthread_cond_init(&cache->progress, NULL);
	cache->locating = work_queue_new(&(struct work_queue_config){ .context = cache,
								      .run = locate_file,
								      .stall = 50 * MILLISECOND,
								      .max_threads = 48,
								      .max_per_device = 16 });
	cache->reading = work_queue_new(
		&(struct work_queue_config){ .context = cache,
					     .run = read_image,
					     .leave = stop_worker,
					     .own_size = sizeof(struct worker),
					     .stall = SECOND,
					     .max_threads = 12,
					     /* Each that hangs holds a loan of memory. */
					     .max_per_device = 2 });
	return cache;
}

void image_cache_clear(struct image_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	intmap_sweep(&cache->by_inode, evict, cache);
	pthread_mutex_unlock(&cache->lock);
}

void image_cache_trim(struct image_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	intmap_sweep(&cache->by_inode, evict, NULL);
	pthread_mutex_unlock(&cache->lock);
}

bool image_cache_free(struct image_cache *cache)
{
	rounds_finish(&cache->rounds, cache->copier);
	if (!work_queue_close(cache->locating) || !work_queue_close(cache->reading)) {
		copier_await(cache->copier);
		return false;
	}
	if (!copier_close(cache->copier))
		return false;
	intmap_sweep(&cache->by_inode, evict, cache);
	id_cache_close(cache->id_cache);
	intmap_release(&cache->by_inode);
	texts_release(&cache->notes);
	free(cache);
	return true;
}

static void release_request(struct image_request *request)
{
	image_unref(request->image);
	mapped_file_unref(request->original);
	free(request);
}

/* Call with the lock held. Never blocks. One check serves all samples that came before it. */
static bool verify_at_once(struct known_image *image, const char *path, int64_t sampled_at)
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

bool image_cache_is_current(struct image_cache *cache, const struct mapped_file *source,
			    int64_t born_at, int64_t sampled_at)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = cache->holds ? NULL : source->lookup->request->image;
	bool is_current = image && image->is_local && !image->info.is_newer &&
			  !changed_after(&image->st, born_at - clock_file_lag()) &&
			  verify_at_once(image, source->path, sampled_at);

	pthread_mutex_unlock(&cache->lock);
	return is_current;
}

/* Most new processes run files that are known already. If that is certain without waiting, their
 * samples need not be set aside, and no other thread need wake. Returns a reference, or NULL. */
static struct known_image *recognise(struct image_cache *cache, const struct mapped_file *file)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = cache->holds ? NULL : cached(cache, &file->mapping);
	bool is_it = image && image->ready && !image->may_recover && !image->info.worth_retrying &&
		     !image->info.id[DB_HASH_DIGITS] && is_told_by_numbers(image, file) &&
		     verify_at_once(image, file->raw_path, file->sampled_at) &&
		     unchanged_since_sample(&image->st, file);

	image = is_it ? image_ref(image) : NULL;
	pthread_mutex_unlock(&cache->lock);
	return image;
}

const struct file_lookup *image_cache_request(struct image_cache *cache, struct mapped_file *file)
{
	if (!mapped_has_content(file))
		return NULL;
	struct image_request *request = ecalloc(1, sizeof(*request));

	request->lookup.request = request;
	request->lookup.release = release_request;
	request->image = file->kind == DB_IMAGE_ELF ? recognise(cache, file) : NULL;
	request->located = request->image;
	if (request->image && request->image->path_hash == hash_of_path(file))
		request->lookup.shared_slot = &request->image->slot;
	if (!request->located)
		vec_add(&cache->requested, mapped_file_ref(file));
	return &request->lookup;
}

static void kick(struct image_cache *cache)
{
	work_queue_kick(cache->locating);
	work_queue_kick(cache->reading);
}

/* Takes over the files, and empties the list. */
static void start_locating(struct image_cache *cache, struct file_list *files)
{
	vec_each(file, files) {
		if (work_queue_backlog(cache->locating) < MAX_LOCATING &&
		    !work_queue_is_hung(cache->locating, work_key_of(*file), LOCATING_TIMEOUT)) {
			work_queue_push_for(cache->locating, *file, work_key_of(*file));
		} else {
			settle_file(cache, *file, NULL);
			mapped_file_unref(*file);
		}
	}
	vec_release(files);
	kick(cache);
}

bool image_cache_submit(struct image_cache *cache)
{
	bool has_requests = cache->requested.len;

	pthread_mutex_lock(&cache->lock);
	if (cache->holds) {
		vec_each(file, &cache->requested)
			vec_add(&cache->held, *file);
		cache->requested.len = 0;
	}
	pthread_mutex_unlock(&cache->lock);
	start_locating(cache, &cache->requested);
	return has_requests;
}

void image_cache_hold(struct image_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	cache->holds++;
	pthread_mutex_unlock(&cache->lock);
}

void image_cache_start_afresh(struct image_cache *cache)
{
	struct file_list held = { 0 };

	image_cache_clear(cache);
	db_copy_lru_review(cache->copy_lru);
	pthread_mutex_lock(&cache->lock);
	if (!--cache->holds) {
		held = cache->held;
		cache->held = (struct file_list){ 0 };
	}
	pthread_mutex_unlock(&cache->lock);
	start_locating(cache, &held);
}

int64_t image_cache_last_miss(struct image_cache *cache)
{
	return cache->last_miss;
}

/* Call with the lock held. */
static bool is_pending(const struct image_request *request)
{
	return !request->located || (request->image && !request->image->ready);
}

/* Call with the lock held. */
static const struct image_info *info_of(const struct image_request *request)
{
	return request->image && request->image->ready ? &request->image->info : NULL;
}

const struct image_info *image_cache_await(struct image_cache *cache,
					   const struct mapped_file *file, int64_t begun)
{
	if (!file->lookup)
		return NULL;
	struct image_request *request = file->lookup->request;

	/* The timeout runs from the first wait, so that a hung file delays only one slice. */
	if (!request->awaited_since)
		request->awaited_since = begun;
	pthread_mutex_lock(&cache->lock);
	while (is_pending(request)) {
		int64_t now = clock_monotonic();
		struct timespec step = ns_timespec(now + 100 * MILLISECOND);

		if (now > (request->located ? request->image->found_at + READING_TIMEOUT
					    : request->awaited_since + LOCATING_TIMEOUT))
			break;
		kick(cache);
		pthread_cond_clockwait(&cache->progress, &cache->lock, CLOCK_MONOTONIC, &step);
	}
	const struct image_info *info = info_of(request);

	pthread_mutex_unlock(&cache->lock);
	if (info && (info->worth_retrying || is_due_again(request->image, begun)))
		request->lookup.worth_retrying = true;
	return info;
}

void image_cache_want_tables(struct image_cache *cache, bool wants)
{
	cache->wants_tables = wants;
}

bool image_cache_table(struct image_cache *cache, const struct mapped_file *file,
		       const struct unwind_table **out)
{
	*out = NULL;
	if (!file->lookup)
		return true;
	pthread_mutex_lock(&cache->lock);
	bool is_known = !is_pending(file->lookup->request);
	const struct image_info *info = info_of(file->lookup->request);

	pthread_mutex_unlock(&cache->lock);
	if (info)
		*out = &info->table;
	return is_known;
}

void image_cache_count(struct image_cache *cache, struct mapped_file *file, uint64_t samples)
{
	if (!file->lookup)
		return;
	const struct image_request *request = file->lookup->request;

	pthread_mutex_lock(&cache->lock);
	const struct image_info *info = info_of(request);

	pthread_mutex_unlock(&cache->lock);
	if (!info || !*info->id || !db_copy_lru_warm(cache->copy_lru, info->id, MAX(samples, 1)))
		return;
	if (file->kind == DB_IMAGE_LANGUAGE &&
	    !db_copy_exists(cache->db->dir, info->id, DB_COPY_BINARY)) {
		work_queue_push_for(cache->locating, mapped_file_ref(file), work_key_of(file));
		kick(cache);
	} else if (file->kind == DB_IMAGE_MODULE) {
		copier_request(cache->copier, file, info->id, &info->facts, &IMAGE_FILE_NONE);
	} else if (info->facts.segments.len &&
		   (file->lookup->is_copy ||
		    (file->kind == DB_IMAGE_ELF && !file->lookup->shift))) {
		copier_request(cache->copier, file->lookup->is_copy ? request->original : file,
			       info->id, &info->facts, &IMAGE_FILE_NONE);
	}
}

void image_cache_add_notes(struct image_cache *cache, const struct texts *notes)
{
	pthread_mutex_lock(&cache->lock);
	vec_each(note, notes) {
		if (may_add_note(cache))
			texts_add(&cache->notes, "%s", *note);
	}
	pthread_mutex_unlock(&cache->lock);
}

struct round *image_cache_round(struct image_cache *cache, struct mapped_file *file,
				const struct image_info *info)
{
	return info && info->stored && file->kind == DB_IMAGE_ELF && !mapped_file_shift(file)
		       ? rounds_find(&cache->rounds, file, info->id, &info->facts)
		       : NULL;
}

void image_cache_await_copies(struct image_cache *cache)
{
	rounds_end_slice(&cache->rounds, cache->copier);
	copier_await(cache->copier);
}

void image_cache_take_notes(struct image_cache *cache, struct texts *notes)
{
	pthread_mutex_lock(&cache->lock);
	texts_move(notes, &cache->notes);
	pthread_mutex_unlock(&cache->lock);
}
