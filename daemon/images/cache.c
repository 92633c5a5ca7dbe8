#include "daemon/images/cache.h"

#include <pthread.h>

#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "daemon/images/copier.h"
#include "daemon/images/work_queue.h"
#include "daemon/jit/naming.h"
#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libbase/os/file.h"
#include "libimage/running/vdso.h"

#define MOST_CACHED 8192
#define MOST_OPEN 256 /* each holds two descriptors */
#define MOST_LOCATING 65536
#define MOST_NOTES 20 /* in an hour */
#define LOCATING_PATIENCE (3 * SECOND)
#define READING_PATIENCE (30 * SECOND)
#define STORING_RETRY MINUTE

/* One version of one inode. */
struct known_image {
	atomic_uint refs;
	uint64_t device, inode; /* as mapping records give them */
	struct stat st;
	uint64_t medium;
	uint64_t path_hash;
	uint64_t root;	    /* root_number() of the process in which its debug file is sought */
	bool has_namesakes; /* other files may have these numbers at this very path */
	int64_t found_at;

	/* Until it is read. */
	struct mapped_file *file;
	struct found_file found;

	/* Under the catalog's lock. */
	int64_t verified_at;
	bool ready;
	bool may_recover; /* its names met a full disk, say, or the worker could not be started */

	struct learnt learnt; /* fixed once ready */
};

struct catalog {
	struct db_space *db;
	struct db_ledger *ledger;
	struct memo *memo;
	struct jit_book *jit_book;
	struct keeping *keeping;
	struct lane *locating, *reading;
	VEC(struct mapped_file *) requested; /* the requesting thread's, until it submits them */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	struct intmap cache;
	struct texts notes;
	unsigned notes_given;
	int64_t notes_hour;
	_Atomic int64_t surprised_at;
	atomic_size_t table_budget;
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
	free(image);
}

static bool evict(void *value, void *everything);

/* With the lock held. */
static bool may_add_note(struct catalog *catalog)
{
	int64_t hour = clock_monotonic() / HOUR;

	catalog->notes_given = hour == catalog->notes_hour ? catalog->notes_given : 0;
	catalog->notes_hour = hour;
	return catalog->notes_given++ < MOST_NOTES;
}

static void read_image(void *context, void *worker, void *job)
{
	struct catalog *catalog = context;
	struct known_image *image = job;
	struct mapped_file *file = TAKE(image->file);
	struct learnt *learnt = &image->learnt;

	learnt->wants_table = catalog->table_budget > 0;
	struct error *err = image->found.fd < 0 ? learn_kernel_code(catalog->db, file, learnt)
						: learn_file(catalog->db, catalog->memo, worker,
							     &image->found, file->path, learnt);

	if (image->found.fd >= 0 && learnt->facts.segments.len)
		keeping_request(catalog->keeping, file, learnt, &image->found);
	found_file_close(&image->found);
	pthread_mutex_lock(&catalog->lock);
	image->ready = true;
	image->may_recover =
		err && !learnt->stored &&
		(err->errnum || learnt->facts.segments.len || file->kind != DB_IMAGE_ELF);
	if (learnt->table.serial && unwind_tables_size() > catalog->table_budget / 4)
		intmap_sweep(&catalog->cache, evict, NULL);
	if (learnt->table.serial && unwind_tables_size() > catalog->table_budget) {
		unwind_table_release(&learnt->table);
		if (may_add_note(catalog))
			texts_add(
				&catalog->notes,
				"no callers for %s: unwind tables have filled half of --max-memory",
				file->path);
	}
	if (err && !(image->may_recover && file->attempts) && may_add_note(catalog))
		error_to_note(error_wrap(err, "no names for %s", file->path), &catalog->notes);
	else
		error_free(err);
	pthread_cond_broadcast(&catalog->progress);
	pthread_mutex_unlock(&catalog->lock);
	mapped_file_unref(file);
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

static uint64_t hash_of_path(const struct mapped_file *file)
{
	return hash_bytes(file->path, strlen(file->path));
}

/* The same for the same directory, and 0 for -1. */
static uint64_t root_number(int root)
{
	struct stat st;

	return fstat(root, &st) == 0 ? hash_word(hash_word(hash_seed, st.st_dev), st.st_ino) : 0;
}

static bool has_root_of(const struct known_image *image, const struct mapped_file *file)
{
	scoped(fd_close) int root = locate_root(file);

	return root_number(root) == image->root;
}

/* Whether the numbers in a mapping record are enough to tell that it is of this image. Where stat()
 * gives other numbers, the file system has several trees that may each use them. */
static bool is_told_by_numbers(const struct known_image *image, const struct mapped_file *file)
{
	return !image->has_namesakes &&
	       (image->st.st_dev == image->device || image->path_hash == hash_of_path(file));
}

/* Takes over what was found, and gives a reference. With a `key`, it is cached. */
static struct known_image *start_reading(struct catalog *catalog, struct mapped_file *file,
					 const struct mapping *key, struct found_file found,
					 int64_t now)
{
	struct known_image *image = ecalloc(1, sizeof(*image));

	*image = (struct known_image){ .refs = 1,
				       .st = found.st,
				       .medium = found.fd < 0 ? 0 : medium_of(found.fd, &found.st),
				       .path_hash = hash_of_path(file),
				       .root = root_number(found.root),
				       .has_namesakes = medium_repeats_inodes(found.fd),
				       .found_at = now,
				       .verified_at = now,
				       .file = mapped_file_ref(file),
				       .found = found };
	if (key) {
		image->device = key->device;
		image->inode = key->inode;
		pthread_mutex_lock(&catalog->lock);
		for (int all = 0; catalog->cache.len >= (all ? MOST_CACHED / 2 : MOST_CACHED);
		     all++)
			intmap_sweep(&catalog->cache, evict, all ? catalog : NULL);
		image_unref(intmap_put(&catalog->cache, cache_key(key), image_ref(image)));
		pthread_mutex_unlock(&catalog->lock);
	}
	lane_push(catalog->reading, image_ref(image));
	lane_kick(catalog->reading);
	return image;
}

/* With the lock held, or once it is ready. */
static bool is_due_again(const struct known_image *image, int64_t now)
{
	return image->may_recover && now - image->found_at >= STORING_RETRY;
}

/* Gives a reference to the cached image if the file was seen unchanged at `st` and `medium`, or
 * with `st` NULL, at some time since the sample. */
static struct known_image *reuse(struct catalog *catalog, const struct mapped_file *file,
				 const struct stat *st, uint64_t medium, int64_t now)
{
	pthread_mutex_lock(&catalog->lock);
	struct known_image *image = cached(catalog, &file->mapping);
	bool good = image && !(image->ready && image->learnt.worth_retrying);

	if (good && st) {
		good = st->st_size == image->st.st_size && medium == image->medium &&
		       (!image->has_namesakes || st->st_dev == image->st.st_dev) &&
		       memcmp(&st->st_ctim, &image->st.st_ctim, sizeof(st->st_ctim)) == 0;
		image->verified_at = good ? now : image->verified_at;
	} else if (good) {
		good = is_told_by_numbers(image, file) && image->verified_at >= file->sampled_at &&
		       unchanged_since_sample(&image->st, file);
	}
	image = good && !is_due_again(image, now) ? image_ref(image) : NULL;
	/* Containers may share a file, but not the names from a debug file in one of them. */
	bool may_be_private = image && (!image->ready || image->learnt.id[DB_HASH_DIGITS]);

	pthread_mutex_unlock(&catalog->lock);
	if (may_be_private && !has_root_of(image, file))
		image_unref(TAKE(image));
	return image;
}

/* `found` is an O_PATH descriptor of the file, or -1. */
static struct known_image *image_of(struct catalog *catalog, struct mapped_file *file, int found,
				    const struct stat *st, int64_t now)
{
	struct known_image *image =
		found >= 0 ? reuse(catalog, file, st, medium_of(found, st), now) : NULL;
	struct found_file opened = FOUND_NONE;

	if (image)
		return image;
	if (found < 0 || !memo_knows(catalog->memo, found, st))
		catalog->surprised_at = now;
	if (found < 0 || lane_backlog(catalog->reading) >= MOST_OPEN ||
	    (opened.fd = file_reopen(found)) < 0)
		return NULL;
	opened.st = *st;
	opened.root = locate_root(file);
	return start_reading(catalog, file, &file->mapping, opened, now);
}

static struct known_image *find_file(struct catalog *catalog, struct mapped_file *file, int64_t now)
{
	struct known_image *image = reuse(catalog, file, NULL, 0, now);
	struct stat st = { 0 };
	uint64_t medium;

	if (!image && locate_at_a_glance(file, &st, &medium))
		image = reuse(catalog, file, &st, medium, now);
	if (image)
		return image;
	scoped(fd_close) int found = locate_mapped_file(file, &st);

	return image_of(catalog, file, found, &st, now);
}

static struct known_image *find_original(struct catalog *catalog, struct mapped_file *file,
					 int64_t now)
{
	struct mapped_file *original = file->original;
	struct stat st = { 0 };

	memcpy(original->witnesses, file->witnesses, sizeof(original->witnesses));
	/* The comparison shows that it has not changed. */
	original->sampled_at = INT64_MAX;
	original->last_sampled_at = INT64_MAX;
	scoped(fd_close) int found = locate_mapped_file(original, &st);

	file->is_no_copy = found < 0 || !locate_copy(file, found);
	return file->is_no_copy ? NULL : image_of(catalog, original, found, &st, now);
}

/* That of the other word size is read from each process, or if that has gone, is the last one's. */
static struct known_image *find_vdso(struct catalog *catalog, struct mapped_file *file, int64_t now)
{
	const struct mapping *mapping = &file->mapping;
	bool is_ours = vdso_is_like_ours(mapping->start);
	const struct mapping key = { .inode = is_ours };
	struct found_file found = FOUND_NONE;

	if (!is_ours)
		found.fd = vdso_open_theirs(file->witnesses[WITNESS_THREAD], mapping->start,
					    mapping->end - mapping->start);
	if (found.fd < 0) {
		pthread_mutex_lock(&catalog->lock);
		struct known_image *image = cached(catalog, &key);

		image = image && !(is_ours && is_due_again(image, now)) ? image_ref(image) : NULL;
		pthread_mutex_unlock(&catalog->lock);
		if (image || !is_ours || (found.fd = vdso_open_ours()) < 0)
			return image;
	}
	fstat(found.fd, &found.st);
	return start_reading(catalog, file, &key, found, now);
}

static struct known_image *find_jit_source(struct catalog *catalog, const struct mapped_file *file)
{
	struct jit_source *source = jit_source_open(catalog->ledger, file);
	struct known_image *image = source ? ecalloc(1, sizeof(*image)) : NULL;

	if (image)
		*image = (struct known_image){ .refs = 1, .ready = true, .learnt.jit = source };
	return image;
}

static struct known_image *find_image(struct catalog *catalog, struct mapped_file *file)
{
	int64_t now = clock_monotonic();

	switch (file->kind) {
	case DB_IMAGE_ELF:
		return find_file(catalog, file, now);
	case DB_IMAGE_VDSO:
		return find_vdso(catalog, file, now);
	case DB_IMAGE_JIT:
		return file->original ? find_original(catalog, file, now)
				      : find_jit_source(catalog, file);
	default:
		return start_reading(catalog, file, NULL, FOUND_NONE, now);
	}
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
	catalog->ledger = db_ledger_open(db);
	catalog->memo = memo_open(db);
	catalog->jit_book = jit_book_new();
	catalog->keeping = keeping_new(catalog->ledger, catalog->memo);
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
	db_ledger_review(catalog->ledger);
}

void catalog_trim(struct catalog *catalog)
{
	pthread_mutex_lock(&catalog->lock);
	intmap_sweep(&catalog->cache, evict, NULL);
	pthread_mutex_unlock(&catalog->lock);
}

bool catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return true;
	if (!lane_close(catalog->locating) || !lane_close(catalog->reading)) {
		keeping_await(catalog->keeping);
		return false;
	}
	if (!keeping_close(catalog->keeping))
		return false;
	jit_book_free(catalog->jit_book);
	intmap_sweep(&catalog->cache, evict, catalog);
	db_ledger_close(catalog->ledger);
	memo_close(catalog->memo);
	intmap_release(&catalog->cache);
	texts_release(&catalog->notes);
	free(catalog);
	return true;
}

struct db_ledger *catalog_ledger(struct catalog *catalog)
{
	return catalog->ledger;
}

struct jit_book *catalog_jit_book(struct catalog *catalog)
{
	return catalog->jit_book;
}

void catalog_request(struct catalog *catalog, struct mapped_file *file)
{
	if (mapped_has_content(file))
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
	if (!mapped_has_content(file))
		return NULL;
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
	if (learnt && (learnt->worth_retrying || is_due_again(file->image, begun)))
		file->worth_retrying = true;
	return learnt;
}

void catalog_want_tables(struct catalog *catalog, size_t budget)
{
	catalog->table_budget = budget;
}

bool catalog_table(struct catalog *catalog, struct mapped_file *file,
		   const struct unwind_table **out)
{
	pthread_mutex_lock(&catalog->lock);
	bool is_known = !mapped_has_content(file) ||
			(file->located && (!file->image || file->image->ready));

	*out = is_known && file->image ? &file->image->learnt.table : NULL;
	pthread_mutex_unlock(&catalog->lock);
	return is_known;
}

void catalog_count(struct catalog *catalog, struct mapped_file *file, uint64_t samples)
{
	pthread_mutex_lock(&catalog->lock);
	const struct learnt *learnt =
		file->image && file->image->ready ? &file->image->learnt : NULL;

	pthread_mutex_unlock(&catalog->lock);
	if (learnt && *learnt->id && db_ledger_warm(catalog->ledger, learnt->id, MAX(samples, 1)) &&
	    learnt->facts.segments.len && (file->kind == DB_IMAGE_ELF || file->original))
		keeping_request(catalog->keeping, file->original ? file->original : file, learnt,
				&FOUND_NONE);
}

void catalog_end_slice(struct catalog *catalog, int64_t start)
{
	scoped(texts_release) struct texts notes = { 0 };

	jit_book_end_slice(catalog->jit_book, start, &notes);
	pthread_mutex_lock(&catalog->lock);
	vec_each(note, &notes) {
		if (may_add_note(catalog))
			texts_add(&catalog->notes, "%s", *note);
	}
	pthread_mutex_unlock(&catalog->lock);
	/* After a flush, the originals may be overwritten. */
	catalog_await_copies(catalog);
}

bool catalog_await_copies(struct catalog *catalog)
{
	return keeping_await(catalog->keeping);
}

void catalog_take_notes(struct catalog *catalog, struct texts *notes)
{
	pthread_mutex_lock(&catalog->lock);
	texts_move(notes, &catalog->notes);
	pthread_mutex_unlock(&catalog->lock);
}
