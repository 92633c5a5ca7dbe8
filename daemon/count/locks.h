/* Recognises the functions in which a thread waits for a lock. To the kernel, most such waits look
 * like those of an idle thread. */
#pragma once

#include "daemon/proc/mapping.h"
#include "libbase/symtab.h"

/* Fills `out` with those of a file's symbols that take a lock. Its addresses are the symbols'. */
void locks_choose(const struct symtab *symbols, struct symtab *out);

/* The state of a walk along a stack, from its innermost frame. Start with zeroes. */
struct lock_walk {
	unsigned natives, languages; /* how many frames of each it has seen */
	bool is_in_python_lock;
	bool is_lock; /* the result */
};

/* Whether the walk will look at the `locks` of this frame's file. */
static inline bool lock_walk_needs(const struct mapped_file *file)
{
	return file->kind == DB_IMAGE_ELF && !mapped_file_is_jit(file);
}

/* Returns false once the result is known. */
bool lock_walk_step(struct lock_walk *walk, struct file_offset frame);
