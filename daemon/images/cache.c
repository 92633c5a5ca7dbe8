#include "daemon/images/cache.h"

#include "daemon/files/find_file.h"
#include "daemon/images/internal.h"
#include "daemon/threads/condition.h"
#include "libdb/images/copies.h"

#define MAX_LOCATING 65536
#define LOCATING_TIMEOUT (3 * SECOND)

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
	struct known_image *image = locate_image(cache, file);

	(void)unused;
	if (file->lookup->request->located) /* a source, which is found again only to be copied */
		known_image_unref(image);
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
	condition_init(&cache->progress);
	cache->locating = work_queue_new(&(struct work_queue_config){ .context = cache,
								      .run = locate_file,
								      .stall = 50 * MILLISECOND,
								      .max_threads = 48,
								      .max_per_device = 16 });
	cache->reading = work_queue_new(
		&(struct work_queue_config){ .context = cache,
					     .run = known_image_read,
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
	intmap_sweep(&cache->by_inode, known_image_evict, cache);
	pthread_mutex_unlock(&cache->lock);
}

void image_cache_trim(struct image_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	intmap_sweep(&cache->by_inode, known_image_evict, NULL);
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
	intmap_sweep(&cache->by_inode, known_image_evict, cache);
	id_cache_close(cache->id_cache);
	intmap_release(&cache->by_inode);
	texts_release(&cache->notes);
	free(cache);
	return true;
}

static void release_request(struct image_request *request)
{
	known_image_unref(request->image);
	mapped_file_unref(request->original);
	free(request);
}

bool image_cache_is_current(struct image_cache *cache, const struct mapped_file *source,
			    int64_t born_at, int64_t sampled_at)
{
	pthread_mutex_lock(&cache->lock);
	struct known_image *image = cache->holds ? NULL : source->lookup->request->image;
	bool is_current = image && image->is_local && !image->info.is_newer &&
			  !changed_after(&image->st, born_at - clock_file_lag()) &&
			  known_image_verify(image, source->path, sampled_at);

	pthread_mutex_unlock(&cache->lock);
	return is_current;
}

const struct file_lookup *image_cache_request(struct image_cache *cache, struct mapped_file *file)
{
	if (!mapped_has_content(file))
		return NULL;
	struct image_request *request = ecalloc(1, sizeof(*request));

	request->lookup.request = request;
	request->lookup.release = release_request;
	request->image = file->kind == DB_IMAGE_ELF ? known_image_recognise(cache, file) : NULL;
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
		    !work_queue_is_hung(cache->locating, work_key_of_file(*file),
					LOCATING_TIMEOUT)) {
			work_queue_push_for(cache->locating, *file, work_key_of_file(*file));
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

unsigned image_cache_unknown_files(struct image_cache *cache)
{
	return cache->unknown_files;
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
		pthread_cond_timedwait(&cache->progress, &cache->lock, &step);
	}
	const struct image_info *info = info_of(request);

	pthread_mutex_unlock(&cache->lock);
	if (info && (info->worth_retrying || known_image_is_due(request->image, begun)))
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
		work_queue_push_for(cache->locating, mapped_file_ref(file), work_key_of_file(file));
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
		if (cache_may_add_note(cache))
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
