/* Finding the very file that a process had mapped when it was sampled. This may block. */
#pragma once

#include <sys/stat.h>

#include "daemon/proc/mapping.h"

/* Gives an O_PATH descriptor of a regular file and fills `st`, or gives -1. A jitdump may have
 * grown since the sample; any other file has not changed. */
int find_mapped_file(const struct mapped_file *file, struct stat *st);
/* A quick try without opening: whether its path leads us to that file, unchanged. If so, it gives
 * what fs_stat() does. */
bool find_file_by_path(const struct mapped_file *file, struct stat *st, uint64_t *mount_id);
/* Whether a file, which `st` describes, has the device and the inode of a mapping. */
bool has_inode_of(int fd, const struct stat *st, const struct mapping *mapping);
/* Whether the file that `st` describes has surely been as it is since the samples. */
bool unchanged_since_sample(const struct stat *st, const struct mapped_file *file);
/* An O_PATH descriptor of the process's root directory, or -1. If the process has gone, it is that
 * of the nearest process that started it. */
int find_process_root(const struct mapped_file *file);
/* An O_PATH descriptor of what `path` means under `root`, whatever links lie on the way; or -1. */
int find_in_root(int root, const char *path);
/* Whether anonymous memory holds the bytes of its original, which is open as `found`. If so,
 * `copy_offset` says where in that file the memory starts. */
bool find_copied_code(const struct mapped_file *file, int found, uint64_t *copy_offset);
