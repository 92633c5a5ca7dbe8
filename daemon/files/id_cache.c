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

#define MEMO_FILE "ids"
#define SLOTS 4096
#define LARGEST_FILE (1 << 20)

struct slot {
	char key[IMAGE_ID_TEXT];
	char id[IMAGE_ID_TEXT];
};

struct memo {
	struct db_space *db;
	struct buf boot;
	pthread_mutex_t lock;
	bool has_changed;
	struct slot slots[SLOTS];
};

static struct slot *slot_of(struct memo *memo, const char *key)
{
	return &memo->slots[hash_bytes(key, strlen(key)) % SLOTS];
}

static void put(struct memo *memo, const char *key, const char *id)
{
	struct slot *slot = slot_of(memo, key);

	snprintf(slot->key, sizeof(slot->key), "%s", key);
	snprintf(slot->id, sizeof(slot->id), "%s", id);
}

static bool is_digest(const char *text)
{
	return strlen(text) == IMAGE_ID_TEXT - 1 && !text[strspn(text, "0123456789abcdef")];
}

struct memo *memo_open(struct db_space *db)
{
	struct memo *memo = ecalloc(1, sizeof(*memo));
	scoped(buf_release) struct buf file = { 0 };
	struct cursor payload;

	memo->db = db;
	error_free(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 256, &memo->boot));
	buf_text(&memo->boot);
	error_free(file_read(db->dir, MEMO_FILE, LARGEST_FILE, &file));
	struct cursor c = cursor_of(&file);

	if (!file.len || failed(block_get(&c, NULL, &payload)))
		return memo;
	for (const char *key; is_digest(key = cursor_string(&payload));) {
		const char *id = cursor_string(&payload);

		if (is_digest(id))
			put(memo, key, id);
	}
	return memo;
}

/* Gives 0 unless it is a file system on which no user can set a change time, as one can on FAT. */
static uint64_t mount_of(int fd)
{
	struct statfs fs;
	uint32_t type = fstatfs(fd, &fs) == 0 ? (uint32_t)fs.f_type : 0;

	if (type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == SQUASHFS_MAGIC ||
	    type == EROFS_SUPER_MAGIC_V1)
		return medium_mount(fd);
	return 0;
}

/* The change time must tell versions apart. It may not on a file system without a device, or within
 * a tick of the last write. One in whole seconds does so only within one mount. */
static bool key_of(const struct memo *memo, int fd, const struct stat *st, char key[IMAGE_ID_TEXT])
{
	uint64_t mount = 0;

	if (!memo->boot.len || !major(st->st_dev) ||
	    st->st_ctim.tv_sec >= clock_wall() / SECOND - 1 ||
	    (!st->st_ctim.tv_nsec && !(mount = mount_of(fd))))
		return false;
	scoped(free_pointer) char *identity =
		eformat("%s %jx %jx %jx %jd %jd.%ld %jd.%ld", (const char *)memo->boot.data,
			(uintmax_t)mount, (uintmax_t)st->st_dev, (uintmax_t)st->st_ino,
			(intmax_t)st->st_size, (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec,
			(intmax_t)st->st_ctim.tv_sec, st->st_ctim.tv_nsec);

	image_id_of_bytes(identity, strlen(identity), key);
	return true;
}

static bool recall(struct memo *memo, const char *key, char id[IMAGE_ID_TEXT])
{
	pthread_mutex_lock(&memo->lock);
	const struct slot *slot = slot_of(memo, key);
	bool is_there = streq(slot->key, key);

	if (is_there)
		memcpy(id, slot->id, IMAGE_ID_TEXT);
	pthread_mutex_unlock(&memo->lock);
	return is_there;
}

bool memo_knows(struct memo *memo, int fd, const struct stat *st)
{
	char key[IMAGE_ID_TEXT];
	char id[IMAGE_ID_TEXT];

	return key_of(memo, fd, st, key) && recall(memo, key, id);
}

struct error *memo_id_of_file(struct memo *memo, int fd, const struct stat *st,
			      char id[IMAGE_ID_TEXT])
{
	char key[IMAGE_ID_TEXT];

	if (!key_of(memo, fd, st, key))
		return image_id_of_file(fd, id);
	if (recall(memo, key, id))
		return NULL;
	TRY(image_id_of_file(fd, id));
	if (!file_is_unchanged(fd, st))
		return NULL;
	pthread_mutex_lock(&memo->lock);
	put(memo, key, id);
	memo->has_changed = true;
	pthread_mutex_unlock(&memo->lock);
	return NULL;
}

static void store(const struct memo *memo)
{
	scoped(buf_release) struct buf file = { 0 };
	size_t start = block_begin(&file);

	for (const struct slot *slot = memo->slots; slot < memo->slots + SLOTS; slot++) {
		if (!*slot->key)
			continue;
		buf_string(&file, slot->key);
		buf_string(&file, slot->id);
	}
	block_end(&file, start);
	unlinkat(memo->db->dir, MEMO_FILE, 0);
	if (file.len <= db_space_part(memo->db, 256, LARGEST_FILE))
		error_free(db_space_create(memo->db, memo->db->dir, MEMO_FILE, &file));
}

void memo_close(struct memo *memo)
{
	if (memo->has_changed)
		store(memo);
	buf_release(&memo->boot);
	free(memo);
}
