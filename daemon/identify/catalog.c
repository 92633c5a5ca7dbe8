#include "daemon/identify/catalog.h"

#include <pthread.h>

#include "daemon/identify/lane.h"
#include "daemon/identify/locate.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/intmap.h"

#define MOST_CACHED 8192
#define MOST_OPEN 512
#define MOST_LOCATING 65536
#define MOST_NOTES 20
#define LOCATING_PATIENCE (3 * SECOND)
#define READING_PATIENCE (30 * SECOND)
#define STORING_RETRY MINUTE

/* One version of one inode. */
struct known_image {
	atomic_uint refs;
	uint64_t device, inode; /* as mapping records give them */
	struct stat st;
	int64_t found_at;
	int fd; /* until it is read; -1 for the kernel */
	char *path;

	/* Under the catalog's lock. */
	int64_t verified_at;
	bool ready;

	struct learnt learnt; /* fixed once ready */
};

struct catalog {
	struct db_space *db;
	struct lane *locating, *reading;
	VEC(struct mapped_file *) requested; /* the requesting thread's, until it submits them */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	struct intmap cache;
	struct texts notes;
	unsigned notes_given;
	_Atomic int64_t surprised_at;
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
	learnt_release(&image->learnt);
	free(image->path);
	free(image);
}

static void read_image(void *context, void *worker, void *job)
{
	struct catalog *catalog = context;
	struct known_image *image = job;
	struct error *err = image->fd < 0 ? learn_kernel(catalog->db, &image->learnt)
					  : learn_file(catalog->db, worker, image->fd, &image->st,
						       image->path, &image->learnt);

	fd_close(&image->fd);
	pthread_mutex_lock(&catalog->lock);
	image->ready = true;
	if (err && catalog->notes_given++ < MOST_NOTES)
		error_to_note(error_wrap(err, "no names for %s", image->path), &catalog->notes);
	else
		error_free(err);
	pthread_cond_broadcast(&catalog->progress);
	pthread_mutex_unlock(&catalog->lock);
	image_unref(image);
}

static uint64_t cache_key(const struct mapping *mapping)
{
	return hash_word(hash_word(hash_seed, mapping->device), mapping->inode);
}

/* With the lock held. */
static struct known_image *cached(struct catalog *catalog, const struct mapping *mapping)
{
	struct known_image *image = intmap_get(&catalog->cache, cache_key(mapping));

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

/* Takes over `fd`, and gives a reference. */
static struct known_image *start_reading(struct catalog *catalog, const struct mapped_file *file,
					 int fd, const struct stat *st, int64_t now)
{
	struct known_image *image = ecalloc(1, sizeof(*image));

	*image = (struct known_image){ .refs = 1,
				       .device = file->mapping.device,
				       .inode = file->mapping.inode,
				       .st = *st,
				       .found_at = now,
				       .verified_at = now,
				       .fd = fd,
				       .path = estrdup(file->path) };
	if (fd >= 0) {
		pthread_mutex_lock(&catalog->lock);
		for (int all = 0; catalog->cache.len >= (all ? MOST_CACHED / 2 : MOST_CACHED);
		     all++)
			intmap_sweep(&catalog->cache, evict, all ? catalog : NULL);
		image_unref(
			intmap_put(&catalog->cache, cache_key(&file->mapping), image_ref(image)));
		pthread_mutex_unlock(&catalog->lock);
	}
	lane_push(catalog->reading, image_ref(image));
	lane_kick(catalog->reading);
	return image;
}

/* Gives a reference to the cached image if the file was seen unchanged at `st`, or with `st` NULL,
 * at some time since the sample. */
static struct known_image *reuse(struct catalog *catalog, const struct mapped_file *file,
				 const struct stat *st, int64_t now)
{
	pthread_mutex_lock(&catalog->lock);
	struct known_image *image = cached(catalog, &file->mapping);
	bool good = image && !(image->ready && image->learnt.worth_retrying);

	if (good && st) {
		good = st->st_size == image->st.st_size &&
		       memcmp(&st->st_ctim, &image->st.st_ctim, sizeof(st->st_ctim)) == 0;
		image->verified_at = good ? now : image->verified_at;
	} else if (good) {
		good = image->verified_at >= file->sampled_at &&
		       unchanged_since_sample(&image->st, file);
	}
	/* Its symbols may have met a full disk. */
	if (good && image->ready && image->learnt.facts.segments.len && !image->learnt.stored)
		good = now - image->found_at < STORING_RETRY;
	image = good ? image_ref(image) : NULL;
	pthread_mutex_unlock(&catalog->lock);
	return image;
}

static struct known_image *find_image(struct catalog *catalog, const struct mapped_file *file)
{
	int64_t now = clock_monotonic();
	struct stat st = { 0 };

	if (file->kind == DB_IMAGE_KERNEL)
		return start_reading(catalog, file, -1, &st, now);
	struct known_image *image = reuse(catalog, file, NULL, now);

	if (image)
		return image;
	scoped(fd_close) int found = locate_mapped_file(file, &st);

	if (found >= 0 && (image = reuse(catalog, file, &st, now)))
		return image;
	catalog->surprised_at = now;
	int fd = found >= 0 && lane_backlog(catalog->reading) < MOST_OPEN ? file_reopen(found) : -1;

	return fd < 0 ? NULL : start_reading(catalog, file, fd, &st, now);
}

static void settle_file(struct catalog *catalog, struct mapped_file *file,
			struct known_image *image)
{
	pthread_mutex_lock(&catalog->lock);
	file->image = image;
	file->release_image = image_unref;
	file->located = true;
	file->worth_retrying = !image;
	pthread_cond_broadcast(&catalog->progress);
	pthread_mutex_unlock(&catalog->lock);
}

static void locate_file(void *catalog, void *unused, void *file)
{
	(void)unused;
	settle_file(catalog, file, find_image(catalog, file));
	mapped_file_unref(file);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct catalog *catalog_new(struct db_space *db)
{
	struct catalog *catalog = ecalloc(1, sizeof(*catalog));

	catalog->db = db;
	catalog->surprised_at = clock_monotonic();
	pthread_mutex_init(&catalog->lock, NULL);
	pthread_cond_init(&catalog->progress, NULL);
	catalog->locating = lane_new(&(struct lane_config){ .context = catalog,
							    .run = locate_file,
							    .stall = 50 * MILLISECOND,
							    .most_threads = 16 });
	catalog->reading = lane_new(&(struct lane_config){ .context = catalog,
							   .run = read_image,
							   .leave = stop_worker,
							   .own_size = sizeof(struct worker),
							   .stall = SECOND,
							   .most_threads = 4 });
	return catalog;
}

void catalog_clear(struct catalog *catalog)
{
	pthread_mutex_lock(&catalog->lock);
	intmap_sweep(&catalog->cache, evict, catalog);
	pthread_mutex_unlock(&catalog->lock);
}

void catalog_trim(struct catalog *catalog)
{
	pthread_mutex_lock(&catalog->lock);
	intmap_sweep(&catalog->cache, evict, NULL);
	pthread_mutex_unlock(&catalog->lock);
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog || !lane_close(catalog->locating) || !lane_close(catalog->reading))
		return;
	catalog_clear(catalog);
	intmap_release(&catalog->cache);
	texts_release(&catalog->notes);
	free(catalog);
}

void catalog_request(struct catalog *catalog, struct mapped_file *file)
{
	if (file->kind == DB_IMAGE_ELF || file->kind == DB_IMAGE_KERNEL)
		vec_add(&catalog->requested, mapped_file_ref(file));
}

static void kick(struct catalog *catalog)
{
	lane_kick(catalog->locating);
	lane_kick(catalog->reading);
}

void catalog_submit(struct catalog *catalog)
{
	vec_each(file, &catalog->requested) {
		if (lane_backlog(catalog->locating) < MOST_LOCATING) {
			lane_push(catalog->locating, *file);
		} else {
			settle_file(catalog, *file, NULL);
			mapped_file_unref(*file);
		}
	}
	vec_release(&catalog->requested);
	kick(catalog);
}

int64_t catalog_surprised_at(struct catalog *catalog)
{
	return catalog->surprised_at;
}

const struct learnt *catalog_await(struct catalog *catalog, struct mapped_file *file, int64_t begun)
{
	/* From the first wait, so that a hung file delays only one slice. */
	if (!file->awaited_since)
		file->awaited_since = begun;
	pthread_mutex_lock(&catalog->lock);
	while (!file->located || (file->image && !file->image->ready)) {
		int64_t now = clock_monotonic();
		struct timespec step = ns_timespec(now + 100 * MILLISECOND);

		if (now > (file->located ? file->image->found_at + READING_PATIENCE
					 : file->awaited_since + LOCATING_PATIENCE))
			break;
		kick(catalog);
		pthread_cond_clockwait(&catalog->progress, &catalog->lock, CLOCK_MONOTONIC, &step);
	}
	const struct learnt *learnt =
		file->image && file->image->ready ? &file->image->learnt : NULL;

	pthread_mutex_unlock(&catalog->lock);
	if (learnt && learnt->worth_retrying)
		file->worth_retrying = true;
	return learnt;
}

void catalog_take_notes(struct catalog *catalog, struct texts *notes)
{
	pthread_mutex_lock(&catalog->lock);
	texts_move(notes, &catalog->notes);
	pthread_mutex_unlock(&catalog->lock);
}
