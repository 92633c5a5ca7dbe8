/* Finds the exact file that a process had mapped when it was sampled. These calls may block. */
#pragma once

#include <sys/stat.h>

#include "daemon/proc/mapping.h"

/* Returns an O_PATH descriptor of a regular file and fills `st`, or returns -1. A jitdump, or a
 * file that is mapped shared, may have been written to since the sample; any other file has not
 * changed. */
int find_mapped_file(const struct mapped_file *file, struct stat *st);
/* A quick check that opens nothing: whether the file's path leads to the mapped file, unchanged. If
 * so, fills in `st` and `mount_id` as fs_stat() does. */
bool find_file_by_path(const struct mapped_file *file, struct stat *st, uint64_t *mount_id);
/* Like fs_stat(), but only from what the kernel has cached, so it never blocks. */
bool find_path_in_cache(const char *path, struct stat *st, uint64_t *mount_id);
/* Whether a file, which `st` describes, has the device and the inode of a mapping. */
bool has_inode_of(int fd, const struct stat *st, const struct mapping *mapping);
/* Whether the file that `st` describes has certainly not changed since the samples. */
bool unchanged_since_sample(const struct stat *st, const struct mapped_file *file);
/* A time that must come from another clock counts as preceding. */
bool stamp_precedes_sample(struct timespec stamp, const struct mapped_file *file);
/* `time` is monotonic. */
bool changed_after(const struct stat *st, int64_t time);
/* Returns an O_PATH descriptor of the process's root directory, or -1. If the process has exited,
 * uses the root of its nearest living ancestor. */
int find_process_root(const struct mapped_file *file);
/* Returns an O_PATH descriptor of `path`, with every link resolved within `root`; or -1. */
int find_in_root(int root, const char *path);
/* Returns an O_PATH descriptor of the process's root, or for a relative path of its working
 * directory; or -1. */
int find_start_of_path(const struct mapped_file *file);
/* Opens the memory of the file's process, or returns -1. */
int find_process_memory(const struct mapped_file *file);
/* Whether a mapping, whose file or memory is open as `copy`, holds the bytes of its original. If
 * so, `shift` leads from its offsets to those in that file. */
bool find_copied_code(const struct mapped_file *file, int copy, int original, uint64_t *shift);
