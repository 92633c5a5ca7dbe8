/* The daemon's end of the walker of interpreters, which runs inside the BPF programs of the timer
 * and of off-cpu. It adds a thread's language frames to its sample, and sends each function's
 * definition separately. One walker serves successive samplers. Use from one thread, except for
 * walker_load(). */
#pragma once

#include "events/bpf/programs.h"
#include "events/bpf/walker/shared.h"

#define WALKER_RING_FOR_EACH_CPU (32 << 10)

struct walker;

/* Unless `ancestor` is 0, only that process and its descendants are read. `define` gets each struct
 * function_definition. */
NOT_NULL struct walker *walker_new(uint32_t ancestor, bpf_record_fn *define, void *context);
void walker_free(struct walker *walker); /* accepts NULL */
/* Makes the maps, unless they exist. Until then, the functions below do nothing. */
MUST_USE struct error *walker_load(struct walker *walker, size_t cpus,
				   const struct bpf_programs **maps);
/* Returns the bytes that it takes in the kernel. */
size_t walker_memory(const struct walker *walker);
/* Returns a descriptor that becomes readable when many definitions wait. */
int walker_fd(const struct walker *walker);
void walker_take_definitions(struct walker *walker);

/* Sets the languages to walk, with a bit for each. */
void walker_enable(struct walker *walker, uint32_t languages);
/* Describes the interpreter with this runtime_key(), or forgets it if `table` is NULL. */
void walker_set_runtime(struct walker *walker, uint64_t key, const struct runtime_table *table);
/* Says that a process has the code of a known interpreter at `address`. */
void walker_hint(struct walker *walker, uint32_t pid, uint64_t address);
/* Returns how many hints there have been, and gives the maps. Any thread may call it. */
unsigned walker_hints(const struct walker *walker, const struct bpf_programs **maps);

/* Whether reading a process from an interrupt can freeze this kernel. The arguments are those of
 * `uname -r` and `uname -v`. */
bool kernel_freezes_on_user_reads(const char *release, const char *version);
/* Whether the running kernel is not one of those. */
bool kernel_may_read_users(void);
