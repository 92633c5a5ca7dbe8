#include "pp/otlp/position.h"

#include <pwd.h>
#include <sys/file.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/block.h"
#include "libimage/digest.h"

#define FORMAT 1
#define LARGEST_FILE 4096
#define LONGEST_HOST 100
#define ELSEWHERE "name a directory that this user may write with --state"

/* Returns NULL if the user has no home. The caller frees the path. */
static char *default_directory(void)
{
	const char *service = getenv("STATE_DIRECTORY") ?: ""; /* set by systemd */
	const char *state = getenv("XDG_STATE_HOME") ?: "";
	const char *home = getenv("HOME") ?: "";

	if (*service == '/')
		return estrndup(service, strcspn(service, ":"));
	if (*state == '/')
		return eformat("%s/everprof", state);
	const struct passwd *user = *home == '/' ? NULL : getpwuid(geteuid());

	home = user ? user->pw_dir : home;
	return *home == '/' ? eformat("%s/.local/state/everprof", home) : NULL;
}

static char *path_for(const char *directory, const uint8_t database[DB_ID_SIZE],
		      const char *receiver)
{
	char id[2 * DB_ID_SIZE + 1];
	char hash[IMAGE_ID_TEXT];

	text_hex(database, DB_ID_SIZE, id);
	image_id_of_bytes(receiver, strlen(receiver), hash);
	return eformat("%s/otlp-%s-%.*s-%.8s", directory, id,
		       (int)MIN(strcspn(receiver, "/"), LONGEST_HOST), receiver, hash);
}

struct error *otlp_position_decode(struct cursor bytes, struct otlp_position *out)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor c;

	TRY(block_get(&bytes, &scratch, &c));
	if (cursor_varint(&c) > FORMAT)
		return error_corrupt("it was written by a later release");
	out->last = cursor_varint(&c);
	out->end = (int64_t)cursor_varint(&c);
	out->part.first = cursor_varint(&c);
	out->part.last = cursor_varint(&c);
	out->part.start = (int64_t)cursor_varint(&c);
	out->part.key = cursor_varint(&c);
	c.overrun |= out->end < 0;
	return cursor_check(&c, "position");
}

struct error *otlp_position_store(const struct otlp_position_file *file,
				  const struct otlp_position *position)
{
	const uint64_t numbers[] = { FORMAT,
				     position->last,
				     (uint64_t)position->end,
				     position->part.first,
				     position->part.last,
				     (uint64_t)position->part.start,
				     position->part.key };
	scoped(buf_release) struct buf bytes = { 0 };
	size_t start = block_begin(&bytes);

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		buf_varint(&bytes, numbers[i]);
	block_end(&bytes, start);
	struct error *err =
		file_replace(file->dir, path_base(file->path), &bytes) ?: fd_sync(file->dir);

	return err ? error_remedy(error_prefix(err, "cannot store the position in %s", file->path),
				  "make room there, or " ELSEWHERE)
		   : NULL;
}

static struct error *lock(struct otlp_position_file *file, const char *directory)
{
	scoped(free_pointer) char *name = eformat("%s.lock", file->path);
	int errnum = dir_make_path(directory);

	file->dir = errnum ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	file->lock =
		file->dir < 0 ? -1 : open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (file->lock < 0)
		return error_remedy(
			error_os(errnum ?: errno, "cannot keep the position in %s", directory),
			ELSEWHERE);
	if (flock(file->lock, LOCK_EX | LOCK_NB) == 0)
		return NULL;
	if (errno != EWOULDBLOCK)
		return error_remedy(error_os(errno, "cannot lock %s", name), ELSEWHERE);
	return error_remedy(
		error_new(ERROR_BUSY, "another push is sending this database to this receiver"),
		"let that one do it, or end it first");
}

static struct error *read_position(const struct otlp_position_file *file, struct otlp_position *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	*out = (struct otlp_position){ 0 };
	if (access(file->path, F_OK) != 0 && errno == ENOENT)
		return NULL;
	struct error *err = file_read(file->dir, path_base(file->path), LARGEST_FILE, &bytes)
				    ?: otlp_position_decode(cursor_of(&bytes), out);

	return err ? error_remedy(
			     error_prefix(err, "cannot read the position in %s", file->path),
			     "delete it, and push with --since and the time up to which the receiver has samples")
		   : NULL;
}

struct error *otlp_position_open(struct otlp_position_file *file, const char *directory,
				 const uint8_t database[DB_ID_SIZE], const char *receiver,
				 struct otlp_position *out)
{
	scoped(free_pointer) char *chosen = directory ? estrdup(directory) : default_directory();

	if (!chosen)
		return error_remedy(error_usage("this user has no home to keep the position in"),
				    ELSEWHERE);
	file->path = path_for(chosen, database, receiver);
	struct error *err = lock(file, chosen) ?: read_position(file, out) ?: otlp_position_store(file, out);

	if (err)
		otlp_position_close(file);
	return err;
}

void otlp_position_close(struct otlp_position_file *file)
{
	if (!file->path)
		return;
	fd_close(&file->lock);
	fd_close(&file->dir);
	free(TAKE(file->path));
}
