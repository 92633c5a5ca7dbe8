#include "daemon/files/id_cache.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "daemon/files/fs_identity.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/format/block.h"
#include "libdb/images/copies.h"

#define ID_CACHE_FILE "ids"
#define SLOTS 4096
#define SLOTS_TRIED 4
#define LARGEST_FILE (1 << 20)

struct slot {
	char key[IMAGE_ID_TEXT];
	char id[IMAGE_ID_TEXT];
};

struct id_cache {
	struct db_quota *db;
	struct buf boot;
	pthread_mutex_t lock;
	bool has_changed;
	unsigned turns; /* so that two keys do not keep taking one slot from each other */
	struct slot slots[SLOTS];
};

/* Returns the slot that has the key, or else the one that it is to take. */
static struct slot *slot_of(struct id_cache *id_cache, const char *key)
{
	uint64_t home = hash_text(key);

	for (uint64_t step = 0; step < SLOTS_TRIED; step++) {
		struct slot *slot = &id_cache->slots[(home + step) % SLOTS];

		if (!*slot->key || streq(slot->key, key))
			return slot;
	}
	return &id_cache->slots[(home + id_cache->turns++ % SLOTS_TRIED) % SLOTS];
}

static void put(struct id_cache *id_cache, const char *key, const char *id)
{
	struct slot *slot = slot_of(id_cache, key);

	snprintf(slot->key, sizeof(slot->key), "%s", key);
	snprintf(slot->id, sizeof(slot->id), "%s", id);
}

static bool is_digest(const char *text)
{
	return strlen(text) == IMAGE_ID_TEXT - 1 && !text[strspn(text, "0123456789abcdef")];
}

struct id_cache *id_cache_open(struct db_quota *db)
{
	struct id_cache *id_cache = ecalloc(1, sizeof(*id_cache));
	scoped(buf_release) struct buf file = { 0 };
	struct cursor payload;

	id_cache->db = db;
	error_free(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 256, &id_cache->boot));
	buf_text(&id_cache->boot);
	error_free(file_read(db->dir, ID_CACHE_FILE, LARGEST_FILE, &file));
	struct cursor c = cursor_of(&file);

	if (!file.len || failed(block_get(&c, NULL, &payload)))
		return id_cache;
	for (const char *key; is_digest(key = cursor_string(&payload));) {
		const char *id = cursor_string(&payload);

		if (is_digest(id))
			put(id_cache, key, id);
	}
	return id_cache;
}

/* Returns the unique mount id, or 0 on a file system where a user might set a change time, as on
 * FAT. */
static uint64_t mount_of(int fd)
{
	struct statfs fs;
	uint32_t type = fstatfs(fd, &fs) == 0 ? (uint32_t)fs.f_type : 0;

	if (type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == SQUASHFS_MAGIC ||
	    type == EROFS_SUPER_MAGIC_V1)
		return fs_unique_mount_id(fd);
	return 0;
}

/* Makes a key only if the change time tells versions of the file apart. It may not do so on a file
 * system without a device, or within a clock tick of the last write. A change time in whole seconds
 * does so only within one mount. */
static bool key_of(const struct id_cache *id_cache, int fd, const struct stat *st,
		   char key[IMAGE_ID_TEXT])
{
	uint64_t mount = 0;

	if (!id_cache->boot.len || !major(st->st_dev) ||
	    st->st_ctim.tv_sec >= clock_wall() / SECOND - 1 ||
	    (!st->st_ctim.tv_nsec && !(mount = mount_of(fd))))
		return false;
	scoped(free_pointer) char *identity =
		eformat("%s %jx %jx %jx %jd %jd.%ld %jd.%ld", (const char *)id_cache->boot.data,
			(uintmax_t)mount, (uintmax_t)st->st_dev, (uintmax_t)st->st_ino,
			(intmax_t)st->st_size, (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec,
			(intmax_t)st->st_ctim.tv_sec, st->st_ctim.tv_nsec);

	image_id_of_bytes(identity, strlen(identity), key);
	return true;
}

static bool recall(struct id_cache *id_cache, const char *key, char id[IMAGE_ID_TEXT])
{
	pthread_mutex_lock(&id_cache->lock);
	const struct slot *slot = slot_of(id_cache, key);
	bool is_there = streq(slot->key, key);

	if (is_there)
		memcpy(id, slot->id, IMAGE_ID_TEXT);
	pthread_mutex_unlock(&id_cache->lock);
	return is_there;
}

bool id_cache_knows(struct id_cache *id_cache, int fd, const struct stat *st)
{
	char key[IMAGE_ID_TEXT];
	char id[IMAGE_ID_TEXT];

	return key_of(id_cache, fd, st, key) && recall(id_cache, key, id);
}

struct error *id_cache_id_of_file(struct id_cache *id_cache, int fd, const struct stat *st,
				  char id[IMAGE_ID_TEXT])
{
	char key[IMAGE_ID_TEXT];

	if (!key_of(id_cache, fd, st, key))
		return image_id_of_file(fd, id);
	if (recall(id_cache, key, id))
		return NULL;
	TRY(image_id_of_file(fd, id));
	if (!file_is_unchanged(fd, st))
		return NULL;
	pthread_mutex_lock(&id_cache->lock);
	put(id_cache, key, id);
	id_cache->has_changed = true;
	pthread_mutex_unlock(&id_cache->lock);
	return NULL;
}

static void store(const struct id_cache *id_cache)
{
	scoped(buf_release) struct buf file = { 0 };
	size_t start = block_begin(&file);

	for (const struct slot *slot = id_cache->slots; slot < id_cache->slots + SLOTS; slot++) {
		if (!*slot->key)
			continue;
		buf_string(&file, slot->key);
		buf_string(&file, slot->id);
	}
	block_end(&file, start);
	unlinkat(id_cache->db->dir, ID_CACHE_FILE, 0);
	if (file.len <= MIN(db_quota_share(id_cache->db, DB_SHARE_ID_CACHE), LARGEST_FILE))
		error_free(db_quota_create(id_cache->db, id_cache->db->dir, ID_CACHE_FILE, &file));
}

void id_cache_close(struct id_cache *id_cache)
{
	if (id_cache->has_changed)
		store(id_cache);
	buf_release(&id_cache->boot);
	free(id_cache);
}
