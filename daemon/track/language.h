/* Puts a sample's language frames into its trace. */
#pragma once

#include "daemon/runtimes/functions.h"
#include "daemon/runtimes/merge.h"
#include "daemon/runtimes/pager.h"
#include "daemon/runtimes/registry.h"
#include "daemon/track/trace.h"
#include "daemon/unwind/unwinder.h"

/* Set the first two members, and leave the rest zero. */
struct languages {
	struct runtime_registry *registry; /* borrowed */
	struct pager *pager;		   /* borrowed */
	struct functions functions;

	/* Private. */
	VEC(struct native_frame) natives;
	VEC(struct file_offset) unwound;
	struct language_frame frames[MAX_LANGUAGE_FRAMES];
};

/* The trace ends with the `depth` frames that were unwound. `cut` is the file of the frame that
 * stands for missing callers, or NULL if there are none. */
void languages_add_frames(struct languages *languages, const struct process *process,
			  const struct record *record, const struct stack_frame *frames,
			  size_t depth, struct mapped_file *cut, struct trace *trace);
void languages_release(struct languages *languages);
