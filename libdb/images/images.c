#include "libdb/images/images.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libdb/format/block.h"

#define NAMES "names" /* two blocks: the facts, then the symbols */
#define TABLE "unwind"
#define LARGEST_FACTS 65536
#define DIRECTORY_SIZE (4096 + DIRECTORY_ENTRY)

static struct error *store_file(int db, const char *id, const struct buf *file, bool replaces)
{
	scoped(fd_close) int images = -1;
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(db, "images", &images));
	TRY(dir_ensure(images, id, &dir));
	TRY(file_replace(dir, NAMES, file));
	TRY(fd_sync(dir));
	return replaces ? NULL : fd_sync(images);
}

static struct error *store_within_cap(struct db_quota *quota, const char *id,
				      const struct buf *file)
{
	uint64_t size = db_disk_size(file->len) + DIRECTORY_SIZE;

	if (quota->images_used + size > db_quota_share(quota, DB_SHARE_IMAGES))
		return error_remedy(error_failed("images may take only half of the cap"),
				    "raise --max-size");
	TRY(db_quota_claim(quota, size));
	bool replaces = db_image_measure(quota->dir, id).rest >= size - DIRECTORY_ENTRY;
	struct error *err = store_file(quota->dir, id, file, replaces);

	quota->images_used += err || replaces ? 0 : size;
	db_quota_settle(quota, size, !err && !replaces);
	return err;
}

struct error *db_image_store(struct db_quota *quota, const char *id, const struct buf *facts,
			     const struct symtab *symbols)
{
	scoped(buf_release) struct buf file = { 0 };
	scoped(buf_release) struct buf plain = { 0 };

	block_put(&file, facts, BLOCK_PLAIN);
	/* Deflating takes longer than reading the symbols did, so do it only when room is short. */
	if (symbols->names.len > db_quota_share(quota, DB_SHARE_PLAIN_SYMBOLS)) {
		symtab_encode(symbols, &plain);
		block_put(&file, &plain, BLOCK_TEXT);
	} else {
		size_t start = block_begin(&file);

		symtab_encode(symbols, &file);
		block_end(&file, start);
	}
	pthread_mutex_lock(&quota->images_lock); /* two threads may store the same image */
	struct error *err = store_within_cap(quota, id, &file);

	pthread_mutex_unlock(&quota->images_lock);
	return error_wrap(err, "images/%s", id);
}

static struct error *store_table(struct db_quota *quota, const char *path, const struct buf *file)
{
	uint64_t size = db_disk_size(file->len) + DIRECTORY_ENTRY;

	if (quota->images_used + size > db_quota_share(quota, DB_SHARE_IMAGES_WITH_TABLES))
		return error_failed("the remaining room is reserved for symbols");
	TRY(db_quota_claim(quota, size));
	unlinkat(quota->dir, path, 0);
	scoped(fd_close) int fd =
		openat(quota->dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	struct error *err = fd < 0 ? error_os(errno, "cannot create %s", path)
				   : fd_write_all(fd, file->data, file->len);

	if (err)
		unlinkat(quota->dir, path, 0);
	quota->images_used += err ? 0 : size;
	db_quota_settle(quota, size, !err);
	return err;
}

struct error *db_image_store_table(struct db_quota *quota, const char *id, const struct buf *table)
{
	scoped(free_pointer) char *path = eformat("images/%s/" TABLE, id);
	scoped(buf_release) struct buf file = { 0 };

	block_put(&file, table, BLOCK_PLAIN);
	pthread_mutex_lock(&quota->images_lock);
	struct error *err = store_table(quota, path, &file);

	pthread_mutex_unlock(&quota->images_lock);
	return err;
}

struct error *db_image_load_table(int db, const char *id, struct buf *out)
{
	scoped(free_pointer) char *path = eformat("images/%s/" TABLE, id);
	struct cursor payload;

	TRY(file_read(db, path, BLOCK_LIMIT, out));
	struct cursor c = cursor_of(out);

	TRY(block_get(&c, NULL, &payload));
	memmove(out->data, payload.data, out->len = payload.len);
	return NULL;
}

uint64_t db_image_table_size(int db, const char *id)
{
	scoped(free_pointer) char *path = eformat("images/%s/" TABLE, id);
	struct stat st;

	return fstatat(db, path, &st, AT_SYMLINK_NOFOLLOW) == 0 ? (uint64_t)st.st_size : 0;
}

void db_image_pin(struct db_quota *quota, const char *id)
{
	pthread_mutex_lock(&quota->images_lock);
	pthread_mutex_lock(&quota->pins_lock);
	size_t *count = intmap_get(&quota->pins, hash_text(id));

	if (!count)
		intmap_put(&quota->pins, hash_text(id), count = ecalloc(1, sizeof(*count)));
	++*count;
	pthread_mutex_unlock(&quota->pins_lock);
	pthread_mutex_unlock(&quota->images_lock);
}

void db_image_unpin(struct db_quota *quota, const char *id)
{
	pthread_mutex_lock(&quota->pins_lock);
	size_t *count = intmap_get(&quota->pins, hash_text(id));

	if (count && !--*count)
		free(intmap_remove(&quota->pins, hash_text(id)));
	pthread_mutex_unlock(&quota->pins_lock);
}

static bool is_pinned(struct db_quota *quota, const char *id)
{
	pthread_mutex_lock(&quota->pins_lock);
	bool pinned = intmap_get(&quota->pins, hash_text(id));

	pthread_mutex_unlock(&quota->pins_lock);
	return pinned;
}

uint64_t db_images_size(struct db_quota *quota)
{
	pthread_mutex_lock(&quota->images_lock);
	uint64_t size = quota->images_used;

	pthread_mutex_unlock(&quota->images_lock);
	return size;
}

uint64_t db_copies_size(struct db_quota *quota)
{
	pthread_mutex_lock(&quota->images_lock);
	uint64_t size = quota->copies_used;

	pthread_mutex_unlock(&quota->images_lock);
	return size;
}

static enum db_image_files kind_of(const char *name)
{
	if (text_after(name, NAMES) || streq(name, TABLE))
		return DB_IMAGE_NAMES;
	return text_ends_with(name, ".draft") ? DB_IMAGE_DRAFTS : DB_IMAGE_COPIES;
}

/* Lists a directory, and stores its own size in `size`. Returns its descriptor, or -1. */
static int list(int db, const char *path, struct texts *names, uint64_t *size)
{
	struct stat st;
	int dir;

	if (failed(dir_open(db, path, &dir)))
		return -1;
	error_free(dir_list(dir, names));
	*size = fstat(dir, &st) == 0 ? db_disk_size((uint64_t)st.st_size) : 0;
	return dir;
}

struct db_image_size db_image_measure(int db, const char *id)
{
	scoped(free_pointer) char *path = eformat("images/%s", id);
	scoped(texts_release) struct texts names = { 0 };
	struct db_image_size size = { 0 };
	scoped(fd_close) int dir = list(db, path, &names, &size.rest);
	bool has_names = false;

	if (dir < 0)
		size.rest = tree_size(db, path);
	vec_each(name, &names) {
		has_names |= kind_of(*name) == DB_IMAGE_NAMES;
		if (kind_of(*name) != DB_IMAGE_DRAFTS)
			*(kind_of(*name) == DB_IMAGE_NAMES ? &size.rest : &size.copies) +=
				tree_size(dir, *name);
	}
	if (size.copies && !has_names) /* the directory exists only for the copies */
		size = (struct db_image_size){ .copies = size.copies + size.rest };
	return size;
}

void db_image_list_copies(int db, const char *id, struct texts *out)
{
	scoped(free_pointer) char *path = eformat("images/%s", id);
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(db, path, &names);
	vec_each(name, &names) {
		if (kind_of(*name) == DB_IMAGE_COPIES)
			texts_add(out, "%s", *name);
	}
}

struct db_image_size db_images_measure(int db)
{
	scoped(texts_release) struct texts ids = { 0 };
	struct db_image_size sum = { 0 };
	int dir = list(db, "images", &ids, &sum.rest);

	fd_close(&dir);
	vec_each(id, &ids) {
		struct db_image_size size = db_image_measure(db, *id);

		sum.copies += size.copies;
		sum.rest += size.rest;
	}
	return sum;
}

void db_image_remove(int db, const char *id, enum db_image_files which)
{
	scoped(free_pointer) char *path = eformat("images/%s", id);
	scoped(texts_release) struct texts names = { 0 };
	uint64_t size;
	scoped(fd_close) int dir = list(db, path, &names, &size);
	struct stat st;

	if (dir < 0 || fstat(dir, &st) != 0)
		return;
	vec_each(name, &names) {
		if (kind_of(*name) == which)
			error_free(tree_remove(dir, *name));
	}
	if (unlinkat(db, path, AT_REMOVEDIR) != 0) /* restore the time of the last sample */
		futimens(dir, (struct timespec[]){ st.st_mtim, st.st_mtim });
}

struct stored_image {
	uint64_t time;
	const char *id;
};

void db_images_collect(struct db_quota *quota, uint64_t goal, int64_t cutoff)
{
	scoped(texts_release) struct texts ids = { 0 };
	scoped(fd_close) int dir = -1;
	struct stat st;

	if (failed(dir_open(quota->dir, "images", &dir)) || failed(dir_list(dir, &ids)))
		return;
	scoped(free_pointer) struct stored_image *images = ecalloc(ids.len, sizeof(*images));

	for (size_t i = 0; i < ids.len; i++) {
		images[i].id = ids.at[i];
		if (fstatat(dir, ids.at[i], &st, AT_SYMLINK_NOFOLLOW) == 0)
			images[i].time = (uint64_t)timespec_ns(st.st_mtim);
	}
	sort_by_key(images, ids.len, sizeof(*images));
	if (db_images_size(quota) / 2 <= goal)
		goal = UINT64_MAX;
	for (size_t i = 0;
	     i < ids.len && ((int64_t)images[i].time < cutoff || db_images_size(quota) > goal);
	     i++) {
		const char *id = images[i].id;

		pthread_mutex_lock(&quota->images_lock);
		if (!is_pinned(quota, id)) {
			uint64_t size = db_image_measure(quota->dir, id).rest;

			if ((int64_t)images[i].time < cutoff)
				error_free(tree_remove(dir, id));
			else
				db_image_remove(quota->dir, id, DB_IMAGE_NAMES);
			quota->images_used -= MIN(size, quota->images_used);
		}
		pthread_mutex_unlock(&quota->images_lock);
	}
}

/* Reads into whichever of `facts` and `symbols` is not NULL. */
static struct error *load(int db, const char *path, struct buf *facts, struct symtab *symbols)
{
	scoped(fd_close) int fd = openat(db, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	scoped(buf_release) struct buf file = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor payload;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return error_os(errno, "cannot open");
	TRY(fd_read_at(fd, 0, MIN((size_t)st.st_size, symbols ? BLOCK_LIMIT : LARGEST_FACTS),
		       &file));
	struct cursor c = cursor_of(&file);

	TRY(block_get(&c, &scratch, &payload));
	if (facts)
		buf_put(facts, payload.data, payload.len);
	if (!symbols)
		return NULL;
	TRY(block_get(&c, &scratch, &payload));
	return symtab_decode(symbols, &payload);
}

struct error *db_image_load_facts(int db, const char *id, struct buf *out)
{
	scoped(free_pointer) char *path = eformat("images/%s/" NAMES, id);

	return error_wrap(load(db, path, out, NULL), "%s", path);
}

struct error *db_image_load_symbols(int db, const char *id, struct symtab *out)
{
	scoped(free_pointer) char *path = eformat("images/%s/" NAMES, id);

	return error_wrap(load(db, path, NULL, out), "%s", path);
}

const struct symtab *db_symbol_cache_get(struct db_symbol_cache *cache, const char *id)
{
	static const struct symtab none;
	uint32_t number = strpool_add(&cache->ids, id);

	if (!number)
		return &none;
	if (number > cache->tables.len) {
		struct symtab *table = *vec_add(&cache->tables, ecalloc(1, sizeof(*table)));

		struct error *err = db_image_load_symbols(cache->db, id, table);
		if (err && err->errnum && err->errnum != ENOENT)
			cache->errnum = err->errnum;
		/* The samples still count; a report then looks for names in the binary itself. */
		error_free(err);
	}
	return cache->tables.at[number - 1];
}

void db_symbol_cache_release(struct db_symbol_cache *cache)
{
	vec_each(table, &cache->tables) {
		symtab_release(*table);
		free(*table);
	}
	vec_release(&cache->tables);
	strpool_release(&cache->ids);
}
