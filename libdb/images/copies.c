#include "libdb/images/copies.h"

#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <zlib.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/images.h"

#define LARGEST_COPY (INT64_C(8) << 30)
#define PIECE (256 << 10)
#define WINDOW (2 << 20) /* not even SIGKILL interrupts a direct write */
/* Room for the image's directory and its heat file. */
#define OVERHEAD (UINT64_C(3) * 4096)

/* The modes of copies. */
#define PRIVATE 0600
#define SHARED 0440
#define UNCHECKED 0640

/* Inflates a gzipped copy into a memfd, and returns that or -1. Closes `packed`. */
static int inflate_to_memory(int packed)
{
	scoped(fd_close) int plain = memfd_create("everprof-copy", MFD_CLOEXEC);
	scoped(free_pointer) void *piece = erealloc(NULL, PIECE, 1);
	struct stat st;
	gzFile in = fstat(packed, &st) == 0 ? gzdopen(packed, "r") : NULL;
	int64_t size = 0;
	int got;

	if (!in) {
		close(packed);
		return -1;
	}
	while ((got = gzread(in, piece, PIECE)) > 0 && (size += got) <= LARGEST_COPY &&
	       !failed(fd_write_all(plain, piece, (size_t)got)))
		continue;
	if (gzclose(in) != Z_OK || got)
		return -1;
	futimens(plain, (struct timespec[]){ st.st_mtim, st.st_mtim });
	return fd_take(&plain);
}

int db_copy_open(int db, const char *id, const char *name)
{
	scoped(free_pointer) char *plain = eformat("images/%s/%s", id, name);
	scoped(free_pointer) char *packed = eformat("%s.gz", plain);
	int fd = file_open_regular(db, plain);

	if (fd >= 0)
		return fd;
	fd = file_open_regular(db, packed);
	return fd < 0 ? -1 : inflate_to_memory(fd);
}

bool db_copy_exists(int db, const char *id, const char *name)
{
	scoped(free_pointer) char *plain = eformat("images/%s/%s", id, name);
	scoped(free_pointer) char *packed = eformat("%s.gz", plain);

	return faccessat(db, plain, F_OK, 0) == 0 || faccessat(db, packed, F_OK, 0) == 0;
}

bool db_copy_is_shared(int db, const char *id, const char *name)
{
	scoped(free_pointer) char *plain = eformat("images/%s/%s", id, name);
	scoped(free_pointer) char *packed = eformat("%s.gz", plain);
	struct stat st;

	return (fstatat(db, plain, &st, 0) == 0 || fstatat(db, packed, &st, 0) == 0) &&
	       (st.st_mode & ALLPERMS) == SHARED;
}

/* Writes with O_DIRECT, straight from the original's pages. That costs a fraction of copying them,
 * and takes no page cache from other work. Returns how many bytes were written. */
static off_t write_directly(int from, int to, off_t size)
{
	off_t whole = size / getpagesize() * getpagesize();
	off_t done = 0;

	if (size < PIECE || fcntl(to, F_SETFL, O_DIRECT) != 0)
		return 0;
	for (ssize_t put = 1; done < whole && put > 0; done += MAX(put, 0)) {
		size_t len = (size_t)MIN(whole - done, WINDOW);
		void *bytes = mmap(NULL, len, PROT_READ, MAP_SHARED | MAP_POPULATE, from, done);

		if (bytes == MAP_FAILED)
			break;
		put = write(to, bytes, len);
		munmap(bytes, len);
	}
	fcntl(to, F_SETFL, 0);
	return done;
}

static bool copy_bytes(int from, int to, const struct stat *st, const struct db_pacer *unused)
{
	(void)unused;
	if (ioctl(to, FICLONE, from) != 0) {
		for (off_t at = write_directly(from, to, st->st_size); at < st->st_size;) {
			if (sendfile(to, from, &at, (size_t)(st->st_size - at)) <= 0)
				return false;
		}
	}
	return file_is_unchanged(from, st);
}

/* Gzips a file. Returns false unless the result is smaller. */
static bool pack_bytes(int from, int to, const struct stat *st, const struct db_pacer *pacer)
{
	scoped(buf_release) struct buf piece = { 0 };
	scoped(fd_close) int own = fcntl(to, F_DUPFD_CLOEXEC, 0);
	gzFile out = gzdopen(own, "w");
	bool good = true;

	if (!out)
		return false;
	own = -1;
	for (off_t at = 0; good && at < st->st_size; at += PIECE) {
		piece.len = 0;
		good = db_may_go_on(pacer) &&
		       !failed(fd_read_at(from, (uint64_t)at, (size_t)MIN(st->st_size - at, PIECE),
					  &piece)) &&
		       gzwrite(out, piece.data, (unsigned)piece.len) > 0;
	}
	return gzclose(out) == Z_OK && good && lseek(to, 0, SEEK_CUR) < st->st_size;
}

struct order {
	const char *id, *name;
	const char *replaces;
	bool (*write)(int from, int to, const struct stat *st, const struct db_pacer *pacer);
	mode_t mode;
	const struct db_pacer *pacer;
};

static bool write_copy(int db, const struct order *order, int from, const struct stat *st)
{
	scoped(free_pointer) char *draft = eformat("%s.draft", order->name);
	scoped(fd_close) int images = -1;
	scoped(fd_close) int dir = -1;

	if (failed(dir_ensure(db, "images", &images)) ||
	    failed(dir_ensure(images, order->id, &dir)))
		return false;
	/* Fails while another thread is writing the same copy. */
	scoped(fd_close) int to =
		openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, order->mode);

	if (to < 0)
		return false;
	if (order->write(from, to, st, order->pacer) &&
	    futimens(to, (struct timespec[]){ st->st_mtim, st->st_mtim }) == 0 &&
	    renameat(dir, draft, dir, order->name) == 0) {
		unlinkat(dir, order->replaces, 0);
		return true;
	}
	unlinkat(dir, draft, 0);
	return false;
}

/* Returns the room to claim for a copy, including gzip's worst case and the file system's metadata
 * for a large file. */
static uint64_t room_for(const struct stat *st)
{
	return db_disk_size((uint64_t)(st->st_size + st->st_size / 256)) + OVERHEAD;
}

bool db_copy_keep(struct db_copy_lru *copy_lru, const char *id, const char *name, int fd,
		  const struct stat *st, bool is_public)
{
	scoped(free_pointer) char *packed = eformat("%s.gz", name);
	struct order order = { id, name, packed, copy_bytes, is_public ? SHARED : PRIVATE, NULL };

	if (st->st_size > LARGEST_COPY || !db_copy_lru_admit(copy_lru, id, room_for(st)))
		return false;
	bool kept = write_copy(db_copy_lru_quota(copy_lru)->dir, &order, fd, st);

	db_copy_lru_settle(copy_lru, id, room_for(st));
	return kept;
}

void db_copy_keep_once(struct db_copy_lru *copy_lru, const char *id, const char *name, int fd)
{
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 &&
	    !db_copy_exists(db_copy_lru_quota(copy_lru)->dir, id, name))
		db_copy_keep(copy_lru, id, name, fd, &st, file_is_public(fd));
}

/* With an `original` other than -1, the mode changes only if everyone may read that. */
static void change_mode(int db, const char *id, const char *name, mode_t from, mode_t to,
			int original)
{
	for (int is_packed = 0; is_packed < 2; is_packed++) {
		scoped(free_pointer) char *path =
			eformat("images/%s/%s%s", id, name, is_packed ? ".gz" : "");
		scoped(fd_close) int fd =
			openat(db, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		struct stat st;

		if (fd >= 0 && fstat(fd, &st) == 0 && (st.st_mode & ALLPERMS) == from &&
		    (original < 0 || file_is_public(original)))
			fchmod(fd, to);
	}
}

void db_copy_share(int db, const char *id, const char *name, int original)
{
	if (original >= 0)
		change_mode(db, id, name, PRIVATE, SHARED, original);
}

void db_copies_close_unchecked(struct db_copy_lru *copy_lru)
{
	scoped(texts_release) struct texts ids = { 0 };
	int db = db_copy_lru_quota(copy_lru)->dir;

	db_copy_lru_list(copy_lru, &ids);
	vec_each(id, &ids) {
		change_mode(db, *id, DB_COPY_BINARY, UNCHECKED, PRIVATE, -1);
		change_mode(db, *id, DB_COPY_DEBUG, UNCHECKED, PRIVATE, -1);
	}
}

static void pack(struct db_copy_lru *copy_lru, const char *id, const char *name,
		 const struct db_pacer *pacer)
{
	scoped(free_pointer) char *path = eformat("images/%s/%s", id, name);
	scoped(free_pointer) char *packed = eformat("%s.gz", name);
	int db = db_copy_lru_quota(copy_lru)->dir;
	scoped(fd_close) int fd = openat(db, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat st;

	if (!db_may_go_on(pacer) || fd < 0 || fstat(fd, &st) != 0 ||
	    db_disk_size((uint64_t)st.st_size) == db_disk_size(1) ||
	    !db_copy_lru_borrow(copy_lru, room_for(&st)))
		return;
	write_copy(db,
		   &(struct order){ id, packed, name, pack_bytes, st.st_mode & FILE_MODE, pacer },
		   fd, &st);
	db_copy_lru_settle(copy_lru, id, room_for(&st));
}

void db_copies_pack(struct db_copy_lru *copy_lru, const struct db_pacer *pacer)
{
	scoped(texts_release) struct texts ids = { 0 };

	db_copy_lru_list(copy_lru, &ids);
	vec_each(id, &ids) {
		scoped(texts_release) struct texts names = { 0 };

		db_image_list_copies(db_copy_lru_quota(copy_lru)->dir, *id, &names);
		vec_each(name, &names) {
			if (!text_ends_with(*name, ".gz"))
				pack(copy_lru, *id, *name, pacer);
		}
	}
}
