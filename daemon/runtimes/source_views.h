/* Remembers which version of each source file a family of processes has loaded. Families share a
 * source for as long as its file is proved unchanged, so that a program which starts again and
 * again costs one lookup. Use from one thread. */
#pragma once

#include "daemon/proc/processes.h"
#include "daemon/runtimes/definition.h"

/* One sample's language stack, and whose it is. */
struct sampled_stack {
	const struct process *process;
	const struct record *record;
	struct language_stack head;
	enum language language;
	size_t may_decode; /* how many more bytes of tables of lines may be searched for it */
};

/* All zeroes is empty. Set the first three members before the first frame. */
struct source_views {
	const struct file_lookup *(*identify)(void *context, struct mapped_file *file);
	/* Whether a source that was identified is also what a process has loaded that started at
	 * `born_at`, and was sampled at `sampled_at`. */
	bool (*is_current)(void *context, const struct mapped_file *source, int64_t born_at,
			   int64_t sampled_at);
	void *context;

	size_t bytes;
	struct intmap views;  /* private */
	struct intmap latest; /* private: the sources that may be shared */
};

/* Returns the function's source, until the next sweep; or NULL if its path names no file, or if it
 * is new and there is no room. */
struct mapped_file *source_views_find(struct source_views *all, const struct sampled_stack *stack,
				      const struct function_facts *facts);
/* Forgets what was not sampled since `cutoff`. With `living`, it keeps what those processes have
 * loaded, and also forgets the views of processes that have ended along with their founder. */
void source_views_sweep(struct source_views *all, int64_t cutoff, const struct processes *living);
void source_views_release(struct source_views *all);
