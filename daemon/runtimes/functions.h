/* Turns language frames into files and offsets, like those of native frames.
 *
 * Each function of a source is a mapped_file, in which an offset is a line. Its `original` is that
 * source, which is identified and copied as a binary is. Use from one thread. */
#pragma once

#include "daemon/runtimes/source_views.h"

/* All zeroes is empty. */
struct functions {
	struct source_views sources;

	/* Private. */
	struct intmap keys, definitions, files;
	struct mapped_file *nameless[LANGUAGE_COUNT], *truncated[LANGUAGE_COUNT];
	size_t bytes;
	int64_t now, swept_at;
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
