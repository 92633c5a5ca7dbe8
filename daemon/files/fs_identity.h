/* Times in whole seconds suggest a reproducible image. Its next build may take its place with the
 * same device, inodes, sizes and times, so that only the medium tells their files apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* A number that no other mount gets before the next boot; or 0, as before Linux 6.8. */
uint64_t fs_unique_mount_id(int fd);
/* Changes when another image is mounted. It is 0 for a file whose
 * change time is enough. Both accept an O_PATH descriptor. */
uint64_t fs_mount_id_of(int fd, const struct stat *st);
/* Whether the file lies on btrfs, whose subvolumes share a device in mapping records and repeat
 * inode numbers. */
bool fs_repeats_inodes(int fd);
bool fs_is_overlay(int fd);
/* For a regular file, gives its device, inode, size and change time in `st`, and fs_mount_id_of(),
 * mostly with one system call. */
bool fs_stat(const char *path, struct stat *st, uint64_t *mount_id);
