/* A sample's trace: its location and its callers. */
#pragma once

#include "daemon/proc/mapping.h"

struct trace {
	VEC(struct file_offset) frames; /* innermost first; never empty */
	enum db_counter outcome;	/* one of the stacks' counters; 0 if stacks are not kept */
	/* If the sample fell in an interpreter's loop: the position of the language frame for which
	 * it counts. All frames are then its callers. */
	uint32_t leaf;
	bool has_cut_frame; /* the frame that stands for missing callers is among `frames` already
			     */
	bool has_jit;	    /* if so, its names depend on its time */
	int64_t time;
};
