#include "libdb/write/store.h"

#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libdb/summary/files.h"
#include "libdb/write/measure.h"

#define DYING_MS 3000

/* Whether a directory is empty, apart from what a file system or an interrupted creation leaves. */
static bool is_vacant(int dir)
{
	scoped(texts_release) struct texts names = { 0 };
	struct stat st;

	if (failed(dir_list(dir, &names)))
		return false;
	vec_each(name, &names) {
		bool is_our_lock = streq(*name, DB_LOCK) &&
				   fstatat(dir, *name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
				   S_ISREG(st.st_mode) && st.st_size == 0;

		if (!is_our_lock && !streq(*name, "lost+found") &&
		    !streq(*name, DB_MANIFEST ".new"))
			return false;
	}
	return true;
}

static struct error *cannot_write(struct error *err, const char *path)
{
	return error_remedy(error_wrap(err, "cannot use %s as the database", path),
			    geteuid() && err->errnum == EACCES
				    ? "run as root, or give --db a directory that you may write to"
				    : "give --db a writable directory with free space");
}

static struct error *find_directory(const char *path, bool create, int *out)
{
	struct stat st;

	if (create) {
		int errnum = dir_make_path(path);

		if (errnum)
			return cannot_write(error_os(errnum, "cannot create it"), path);
		*out = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (*out >= 0 && is_vacant(*out))
			return NULL;
		fd_close(out);
	}
	TRY(db_open_directory(path, out));
	if (fstatat(*out, DB_MANIFEST, &st, 0) == 0 && st.st_uid != geteuid()) {
		const struct passwd *owner = getpwuid(st.st_uid);

		return error_remedy(
			error_failed(
				"the database %s belongs to %s (uid %u), who alone may change it",
				path, owner ? owner->pw_name : "another user", st.st_uid),
			"run as that user, or give --db another directory");
	}
	return NULL;
}

/* A writer that was killed holds its lock until its last thread has left the kernel. */
static bool is_alive(int pid)
{
	scoped(free_pointer) char *path = eformat("/proc/%d/statm", pid);
	scoped(buf_release) struct buf text = { 0 };

	return !failed(file_read(AT_FDCWD, path, 256, &text)) && *buf_text(&text) != '0';
}

struct error *db_store_lock(struct db_store *store, const char *path)
{
	/* The length of the locked range encodes our pid, so that others can read it even when the
	 * disk is full. */
	const struct flock ours = { .l_type = F_WRLCK, .l_len = getpid() + 1 };
	struct flock range;

	struct stat st;

	/* A setgid directory is shared with its group, whatever the umask of whoever writes. */
	if (fstat(store->dir, &st) == 0 && (st.st_mode & S_ISGID))
		umask(022);
	store->quota.dir = store->dir;
	store->lock = openat(store->dir, DB_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (store->lock < 0)
		return cannot_write(error_os(errno, "cannot open its lock"), path);
	for (int waited = 0; waited < DYING_MS; waited += 10) {
		range = ours;
		if (fcntl(store->lock, F_OFD_SETLK, &range) == 0)
			return NULL;
		if (errno != EAGAIN && errno != EACCES)
			return cannot_write(error_os(errno, "cannot lock it"), path);
		fcntl(store->lock, F_OFD_GETLK, &range);
		if (range.l_type != F_UNLCK && is_alive((int)range.l_len - 1))
			break;
		poll(NULL, 0, 10);
	}
	return error_remedy(
		error_new(ERROR_BUSY, "a daemon or a recording is already running on %s (pid %d)",
			  path, (int)range.l_len - 1),
		"end it first ('everprof stop' ends a daemon), or give --db another directory");
}

static struct error *found_database(struct db_store *store)
{
	struct db_manifest *manifest = &store->manifest;
	struct stat st;

	if (fstat(store->dir, &st) == 0 && st.st_uid == geteuid())
		fchmod(store->dir, st.st_mode & (S_ISGID | DIRECTORY_MODE));
	TRY(db_manifest_identify(manifest));
	manifest->next_number = manifest->next_slice = 1;
	TRY(db_manifest_write(store->dir, manifest));
	return fd_sync(store->dir);
}

static struct error *read_for_writing(struct db_store *store, const char *path)
{
	TRY(error_wrap(db_manifest_read(store->dir, &store->manifest), "%s", path));
	if (store->manifest.compatible)
		return error_remedy(
			error_failed("%s has features that this Everprof can read but not write",
				     path),
			"use the Everprof that wrote it, or a later one");
	return NULL;
}

struct error *db_store_open(const char *path, bool create, struct db_store *out)
{
	TRY(find_directory(path, create, &out->dir));
	/* Check before locking too, so that a database we cannot write is left untouched. */
	if (faccessat(out->dir, DB_MANIFEST, F_OK, 0) == 0)
		TRY(read_for_writing(out, path));
	TRY(db_store_lock(out, path));
	if (faccessat(out->dir, DB_MANIFEST, F_OK, 0) == 0) {
		out->manifest_unsynced = true; /* its writer may have died before syncing it */
		return read_for_writing(out, path);
	}
	struct error *err = found_database(out);

	return err ? cannot_write(err, path) : NULL;
}

void db_store_close(struct db_store *store)
{
	db_manifest_release(&store->manifest);
	vec_release(&store->clock_steps);
	intmap_release(&store->quota.pins);
	db_store_let_go(store);
}

void db_store_let_go(struct db_store *store)
{
	fd_close(&store->lock);
	fd_close(&store->dir);
}

struct error *db_store_new_epoch(struct db_store *store, uint64_t *number, int *dir)
{
	scoped(fd_close) int epochs = -1;

	*number = store->manifest.next_number++;
	struct db_path path = db_epoch_path(*number);

	TRY(dir_ensure(store->dir, "epochs", &epochs));
	TRY(tree_remove(epochs, path_base(path.text))); /* what a crash left */
	TRY(dir_ensure(epochs, path_base(path.text), dir));
	return fd_sync(epochs);
}

struct error *db_store_commit(struct db_store *store, struct db_manifest *next)
{
	scoped(db_manifest_release) struct db_manifest taken = *next;

	*next = (struct db_manifest){ 0 };
	taken.next_number = MAX(taken.next_number, store->manifest.next_number);
	/* The directories that it names must be on disk before it is. */
	TRY(fd_sync(store->dir));
	TRY(db_manifest_write(store->dir, &taken));
	struct db_manifest old = store->manifest;

	store->manifest = taken;
	taken = old;
	store->manifest_unsynced = true;
	return db_store_sync_manifest(store);
}

struct error *db_store_sync_manifest(struct db_store *store)
{
	if (store->manifest_unsynced)
		TRY(error_wrap(fd_sync(store->dir), DB_MANIFEST));
	store->manifest_unsynced = false;
	return NULL;
}

static bool is_pinned(int parent, const char *name, int *held)
{
	return !failed(dir_open(parent, name, held)) && flock(*held, LOCK_EX | LOCK_NB) != 0 &&
	       errno == EWOULDBLOCK;
}

static struct error *sweep_directory(struct db_store *store, bool of_epochs, bool regardless)
{
	scoped(fd_close) int dir = -1;
	scoped(texts_release) struct texts names = { 0 };

	TRY(dir_ensure(store->dir, of_epochs ? "epochs" : "log", &dir));
	TRY(dir_list(dir, &names));
	vec_each(name, &names) {
		scoped(fd_close) int held = -1;
		uint64_t number;

		if (failed(parse_integer(*name, 1, UINT64_MAX, &number)))
			continue; /* not ours */
		if (of_epochs ? number == store->building ||
					db_manifest_find(&store->manifest, number)
			      : number == store->manifest.log)
			continue;
		if (!of_epochs || regardless || !is_pinned(dir, *name, &held))
			TRY(tree_remove(dir, *name));
	}
	return NULL;
}

struct error *db_store_sweep(struct db_store *store, bool regardless)
{
	TRY(db_store_sync_manifest(store));
	struct error *err = sweep_directory(store, false, regardless);

	if (!err)
		err = sweep_directory(store, true, regardless);
	if (!err)
		err = db_summaries_sweep(store->dir, &store->manifest, store->is_summarising);
	db_measure(&store->quota, &store->manifest);
	return err;
}

struct error *db_store_reset(struct db_store *store)
{
	struct db_manifest next = db_manifest_without_epochs(&store->manifest);

	next.log = next.log_run = next.last_run = 0;
	TRY(db_store_commit(store, &next));
	TRY(tree_remove(store->dir, DB_TIMELINE));
	TRY(tree_remove(store->dir, "damaged"));
	pthread_mutex_lock(&store->quota.images_lock);
	struct error *err = tree_remove(store->dir, "images");

	/* Another thread may just have started to write a copy, so retry. */
	for (int tries = 0; err && err->errnum == ENOTEMPTY && tries < 16; tries++) {
		error_free(err);
		err = tree_remove(store->dir, "images");
	}

	pthread_mutex_unlock(&store->quota.images_lock);
	TRY(err);
	return db_store_sweep(store, true);
}

static bool has_link_in(int damaged_dir, int dir, const char *path)
{
	scoped(texts_release) struct texts names = { 0 };
	struct stat file;
	struct stat link;

	if (fstatat(dir, path, &file, AT_SYMLINK_NOFOLLOW) != 0 || file.st_nlink < 2)
		return false;
	dir_list_sorted(damaged_dir, ".", &names);
	vec_each(name, &names) {
		if (fstatat(damaged_dir, *name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
		    link.st_ino == file.st_ino)
			return true;
	}
	return false;
}

struct error *db_store_keep_damaged(struct db_store *store, const char *path)
{
	scoped(texts_release) struct texts children = { 0 };
	scoped(fd_close) int dir = -1;

	if (!failed(dir_open(store->dir, path, &dir))) {
		TRY(dir_list(dir, &children));
		vec_each(child, &children) {
			scoped(free_pointer) char *inner = eformat("%s/%s", path, *child);

			TRY(db_store_keep_damaged(store, inner));
		}
		return NULL;
	}
	TRY(dir_ensure(store->dir, "damaged", &dir));
	if (has_link_in(dir, store->dir, path)) /* linked by an earlier attempt that then failed */
		return fd_sync(dir);
	/* The time keeps apart two files of one name, such as manifests. */
	scoped(free_pointer) char *name = eformat("%" PRId64 "-%s", clock_wall() / SECOND, path);

	for (char *slash; (slash = strchr(name, '/'));)
		*slash = '-';
	if (linkat(store->dir, path, dir, name, 0) != 0 && errno != EEXIST)
		return error_os(errno, "cannot keep %s under damaged/", path);
	return fd_sync(dir);
}
