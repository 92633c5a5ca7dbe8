/* Which modules and BPF programs held which kernel addresses. It asks the running kernel, once for
 * each batch of samples. Use from one thread. */
#pragma once

#include "daemon/proc/address_space.h"

#define BPF_PATH "[bpf]"

struct kernel_map;

NOT_NULL struct kernel_map *kernel_map_new(void);
void kernel_map_free(struct kernel_map *map);
/* Takes note of BPF programs, and of lost records. */
void kernel_map_feed(struct kernel_map *map, const struct record *record);
/* Returns NULL for the kernel's own code, and where it is not certain whose code was there at that
 * time. */
struct region *kernel_map_find(struct kernel_map *map, uint64_t address, int64_t time);
/* Forgets all modules and BPF programs, so that they are read again. */
void kernel_map_forget(struct kernel_map *map);
