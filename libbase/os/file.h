/* File operations that either complete or return an error. Names are relative to a directory
 * descriptor. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/buf.h"
#include "libbase/error.h"

/* Only the owner and one group may read the files that Everprof creates. */
#define FILE_MODE 0640
#define DIRECTORY_MODE 0750

/* Closes `*fd` and sets it to -1, preserving errno. For scoped(). */
void fd_close(int *fd);

/* Closes every descriptor from `first` on, and returns whether it could. It is closefrom(), which
 * musl and glibc before 2.34 lack. */
bool fd_close_from(int first);

/* Moves a descriptor out of a scoped variable. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Opens a path that someone else chose. It must lead to a regular file: a device or a FIFO is never
 * opened. Returns -1 with errno set on failure. */
int file_open_regular(int dir, const char *path);
/* Opens the file behind an O_PATH descriptor for reading. */
int file_reopen(int path_fd);
/* Whether the content is as it was at `before`, as far as the file's times can tell. */
bool file_is_unchanged(int fd, const struct stat *before);
/* Whether a path leads to the file that `st` describes. */
bool file_is_at(const char *path, const struct stat *st);
/* Returns the path of an open file, or an empty string if it has none. The caller frees it. */
char *file_path(int fd);
/* Whether the modes of an open file, and of the directories above it, let `user` read the file.
 * Group permissions are ignored, so it errs towards false. It also returns false for a file that
 * this process cannot reach by a path. */
bool file_modes_allow(int fd, uid_t user);

static inline bool file_is_public(int fd)
{
	return file_modes_allow(fd, (uid_t)-1);
}

/* Appends the rest of the file, refusing more than `limit` bytes. */
MUST_USE struct error *fd_read_all(int fd, size_t limit, struct buf *out);
MUST_USE struct error *fd_read_at(int fd, uint64_t offset, size_t len, struct buf *out);
MUST_USE struct error *fd_write_all(int fd, const void *data, size_t len);
MUST_USE struct error *fd_sync(int fd);
/* Replaces the contents of `out` with the file's. */
MUST_USE struct error *file_read(int dir, const char *name, size_t limit, struct buf *out);
/* Reads as much of the start of a file as fits, as text. Returns false if there is none. */
bool file_read_start(int dir, const char *name, char *text, size_t size);
/* Returns the first line without its newline, or NULL on failure. The caller frees it. */
char *file_first_line(int dir, const char *name);
/* Creates a file that must not exist, and syncs its contents but not its directory. */
MUST_USE struct error *file_create(int dir, const char *name, const struct buf *bytes);
/* Replaces a file atomically, through `name`.new. The change is durable once `dir` is synced. */
MUST_USE struct error *file_replace(int dir, const char *name, const struct buf *bytes);

/* Both open a directory, and refuse a symbolic link. dir_ensure() creates it if it is missing. */
MUST_USE struct error *dir_open(int dir, const char *name, int *out);
MUST_USE struct error *dir_ensure(int dir, const char *name, int *out);
/* Makes a directory and its missing parents. Returns 0 or an errno. */
int dir_make_path(const char *path);
/* Appends the names in a directory, without "." and "..". */
MUST_USE struct error *dir_list(int dir, struct texts *out);
/* Appends the sorted names in directory `name`, or nothing if it cannot be read. */
void dir_list_sorted(int dir, const char *name, struct texts *out);
/* Returns the path of the entry in directory `path` that matches `name` in any letter case, or
 * NULL. The caller frees it. */
char *dir_find_any_case(int dir, const char *path, const char *name);
/* Removes a file or a whole tree, following no link. A missing one is no error. */
MUST_USE struct error *tree_remove(int dir, const char *name);
/* The bytes that a file or a tree takes on disk. */
uint64_t tree_size(int dir, const char *name);

/* Raises this process's soft limit on open files to the hard limit. */
void allow_many_descriptors(void);
