/* Turns language frames into files and offsets, like those of native frames.
 *
 * Each function of a family of processes is a mapped_file, in which an offset is a line. Its
 * `original` is the family's source file, which is identified and copied as a binary is. Use from
 * one thread. */
#pragma once

#include "daemon/proc/processes.h"
#include "daemon/runtimes/definition.h"

/* All zeroes is empty. Set the first two members before the first frame. */
struct functions {
	const struct file_lookup *(*identify)(void *context, struct mapped_file *file);
	void *context;

	/* Private. */
	struct intmap definitions, files, sources;
	struct mapped_file *nameless[LANGUAGE_COUNT], *truncated[LANGUAGE_COUNT];
	size_t bytes;
	int64_t now, swept_at;
};

/* One sample's language stack, and whose it is. */
struct sampled_stack {
	const struct process *process;
	const struct record *record;
	struct language_stack head;
	enum language language;
	size_t may_decode; /* how many more bytes of tables of lines may be searched for it */
};

/* A bpf_record_fn, whose context is the struct functions. */
int functions_define(void *context, void *bytes, size_t size);
/* The results of these two last until the next tidying. A frame whose function was not defined has
 * no name. A site gives several frames, innermost first, so this returns their number. */
size_t functions_resolve(struct functions *functions, struct sampled_stack *stack,
			 const struct language_frame *frame,
			 struct file_offset out[MAX_SITE_FRAMES]);
/* Returns the frame that stands for missing callers. */
struct file_offset functions_truncated(struct functions *functions, enum language language);
/* Call before each round of definitions and samples. Now and then, it drops what is not in use. */
void functions_tidy(struct functions *functions, const struct processes *all, int64_t now);
/* Has every source identified again, and every function stored again. */
void functions_renew(struct functions *functions);
void functions_release(struct functions *functions);
