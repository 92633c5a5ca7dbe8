#include "libdb/admin/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/scratch.h"
#include "libbase/text/text.h"
#include "libdb/format/block.h"
#include "libdb/format/manifest.h"

#define MAGIC "EVERARCH"
#define MAGIC_SIZE 8
#define PIECE ((size_t)1 << 20)
/* Limits on an archive's unpacked size. Real archives unpack to less than ten times their size. */
#define ALWAYS_ALLOWED (UINT64_C(512) << 20)
#define HIGHEST_RATIO 100
#define DEEPEST 256
#define ENTRY_SIZE 4096 /* charged for each file or directory, on top of its bytes */

static struct error *put_block(struct db_archive *archive, const struct buf *payload,
			       enum block_packing packing)
{
	scoped(buf_release) struct buf out = { 0 };

	if (!archive->bytes) {
		buf_put(&out, MAGIC, MAGIC_SIZE);
		buf_le32(&out, DB_FORMAT);
	}
	block_put(&out, payload, packing);
	archive->bytes += out.len;
	return fd_write_all(archive->fd, out.data, out.len);
}

struct error *db_archive_add(struct db_archive *archive, const char *name, int fd)
{
	scoped(buf_release) struct buf payload = { 0 };
	struct stat st;

	if (fstat(fd, &st) != 0)
		return error_os(errno, "cannot read %s", name);
	buf_string(&payload, name);
	buf_varint(&payload, (uint64_t)st.st_size);
	buf_varint(&payload, (uint64_t)timespec_ns(st.st_mtim));
	TRY(put_block(archive, &payload, BLOCK_PLAIN));
	for (uint64_t at = 0; at < (uint64_t)st.st_size; at += PIECE) {
		payload.len = 0;
		TRY(error_wrap(fd_read_at(fd, at, MIN((uint64_t)st.st_size - at, PIECE), &payload),
			       "%s", name));
		archive->unpacked += payload.len;
		/* An epoch's files are deflated already. Other files are stored plain near the
		 * limit, so that a binary of mostly zeroes does not make the archive look like a
		 * decompression bomb. */
		bool is_plain =
			text_after(name, "epochs/") ||
			archive->unpacked > (ALWAYS_ALLOWED + HIGHEST_RATIO * archive->bytes) / 2;

		TRY(put_block(archive, &payload, is_plain ? BLOCK_PLAIN : BLOCK_TEXT));
	}
	return NULL;
}

struct error *db_archive_add_tree(struct db_archive *archive, int dir, const char *path)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int fd = file_open_regular(dir, path);

	if (fd >= 0)
		return db_archive_add(archive, path, fd);
	TRY(dir_open(dir, path, &fd));
	TRY(dir_list(fd, &names));
	vec_each(name, &names) {
		scoped(free_pointer) char *inner = eformat("%s/%s", path, *name);

		TRY(db_archive_add_tree(archive, dir, inner));
	}
	return NULL;
}

struct error *db_archive_finish(struct db_archive *archive)
{
	return put_block(archive, &(struct buf){ 0 }, BLOCK_PLAIN);
}

struct unpacking {
	int fd;
	uint64_t at;
	uint64_t allowed, used;
	const char *directory;
	struct buf stored, scratch;
};

static void unpacking_release(struct unpacking *in)
{
	fd_close(&in->fd);
	buf_release(&in->stored);
	buf_release(&in->scratch);
}

static struct error *get_block(struct unpacking *in, struct cursor *payload)
{
	uint64_t start = in->at;

	in->stored.len = 0;
	if (!failed(fd_read_at(in->fd, start, BLOCK_HEADER_SIZE, &in->stored))) {
		struct cursor c = cursor_of(&in->stored);
		size_t size = cursor_le32(&c);

		in->at += BLOCK_HEADER_SIZE + size;
		if (size <= PIECE && cursor_le32(&c) <= PIECE &&
		    !failed(fd_read_at(in->fd, start + BLOCK_HEADER_SIZE, size, &in->stored))) {
			c = cursor_of(&in->stored);
			if (!failed(block_get(&c, &in->scratch, payload)))
				return NULL;
		}
	}
	return error_remedy(error_corrupt("it is cut short or damaged at byte %" PRIu64, start),
			    "copy it again, in binary mode, or write it again");
}

/* Whether a name stays inside the directory. Unpacking creates only files and directories, so no
 * link can lead outside. */
static bool stays_inside(const char *name)
{
	scoped(free_pointer) char *padded = eformat("/%s/", name);

	return !strstr(padded, "/../") && !strstr(padded, "//");
}

static struct error *no_room(struct error *err)
{
	return err ? error_remedy(error_prefix(err, "cannot unpack it"),
				  "set TMPDIR to a writable directory with free space")
		   : NULL;
}

static struct error *claim(struct unpacking *in, const char *parent, uint64_t size)
{
	uint64_t depth = 0;

	for (const char *at = parent + strlen(in->directory); *at; at++)
		depth += *at == '/';
	in->used += MIN(size, in->allowed) + (access(parent, F_OK) ? depth + 1 : 1) * ENTRY_SIZE;
	if (in->used <= in->allowed && depth <= DEEPEST)
		return NULL;
	return error_remedy(depth > DEEPEST
				    ? error_corrupt("it has directories more than %d deep", DEEPEST)
				    : error_corrupt("it would unpack to more than %s",
						    show_bytes(in->allowed).text),
			    "'everprof archive' writes no such file; do not trust it");
}

static struct error *unpack_file(struct unpacking *in, struct cursor header)
{
	const char *name = cursor_string(&header);
	uint64_t left = cursor_varint(&header);
	struct timespec time = ns_timespec((int64_t)(cursor_varint(&header) & INT64_MAX));
	scoped(free_pointer) char *path = eformat("%s/%s", in->directory, name);
	scoped(free_pointer) char *parent = estrndup(path, (size_t)(path_base(path) - path));

	if (header.overrun || !stays_inside(name))
		return error_remedy(error_corrupt("it names a file outside itself"),
				    "'everprof archive' did not write it so; do not trust it");
	TRY(claim(in, parent, left));
	dir_make_path(parent);
	scoped(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);

	if (fd < 0)
		return no_room(error_os(errno, "%s", name));
	for (struct cursor piece = { 0 }; left; left -= piece.len) {
		TRY(get_block(in, &piece));
		if (piece.len > left)
			return error_remedy(
				error_corrupt("%s is larger than it says", name),
				"'everprof archive' did not write it so; do not trust it");
		TRY(no_room(fd_write_all(fd, piece.data, piece.len)));
	}
	futimens(fd, (struct timespec[]){ time, time });
	return NULL;
}

static struct error *unpack(struct unpacking *in, uint32_t format)
{
	struct cursor header = { 0 };
	struct stat st = { 0 };

	fstat(in->fd, &st);
	in->allowed = ALWAYS_ALLOWED + HIGHEST_RATIO * (uint64_t)st.st_size;
	if (format > DB_FORMAT)
		return error_remedy(
			error_failed("it has format %u, and this Everprof knows formats up to %u",
				     format, DB_FORMAT),
			"use the Everprof that wrote it, or a later one");
	TRY(scratch_directory(&in->directory));
	for (;;) {
		TRY(get_block(in, &header));
		if (!header.len)
			return NULL;
		TRY(unpack_file(in, header));
	}
}

struct error *db_archive_unpack(const char **path)
{
	scoped(unpacking_release) struct unpacking in = { .fd = file_open_regular(AT_FDCWD, *path),
							  .at = MAGIC_SIZE + 4 };

	if (in.fd < 0 || failed(fd_read_at(in.fd, 0, in.at, &in.stored)) ||
	    memcmp(in.stored.data, MAGIC, MAGIC_SIZE) != 0)
		return NULL;
	struct cursor c = cursor_over(in.stored.data + MAGIC_SIZE, 4);

	TRY(error_wrap(unpack(&in, cursor_le32(&c)), "the archive %s", *path));
	*path = in.directory;
	return NULL;
}
