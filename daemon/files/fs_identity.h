/* Tells file systems apart. File times in whole seconds suggest a reproducible file system image.
 * Its next build may replace it with the same device, inodes, sizes and times, so that only the
 * file system's identity tells their files apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Returns a number that no other mount gets before the next boot; or 0 if there is none, as before
 * Linux 6.8. */
uint64_t fs_unique_mount_id(int fd);
/* Returns a number that changes when another file system image is mounted, or 0 for a file whose
 * change time is precise enough. This and fs_unique_mount_id() accept an O_PATH descriptor. */
uint64_t fs_mount_id_of(int fd, const struct stat *st);
/* Whether the file lies on btrfs, whose subvolumes share a device in mapping records and repeat
 * inode numbers. */
bool fs_repeats_inodes(int fd);
bool fs_is_overlay(int fd);
/* Whether the file can change only through this kernel, so that what it has cached is current. */
bool fs_is_local(int fd, const struct stat *st);
/* For a regular file, sets the device, inode, size and change time in `st`, and sets `mount_id` as
 * fs_mount_id_of() would. Usually takes one system call. */
bool fs_stat(const char *path, struct stat *st, uint64_t *mount_id);
/* The same for a descriptor, without asking the file system. Fails if that is not enough. */
bool fs_stat_cached(int fd, struct stat *st, uint64_t *mount_id);
