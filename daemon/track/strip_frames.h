/* Takes the kernel's code for taking a sample out of that sample. Use from one thread. */
#pragma once

#include "events/event.h"
#include "events/record/record.h"
#include "libbase/symtab.h"

/* All zeroes knows no names. */
struct strip_frames {
	struct symtab functions; /* those for which is_profiler_frame() holds, at their addresses */
	struct buf chain;
};

bool is_profiler_frame(const char *name);
/* Afterwards the sample starts where the program was. Its chain may lead into `path`, until the
 * next call. */
void strip_profiler_frames(struct strip_frames *path, enum event_kind kind, struct sample *sample);
void strip_frames_release(struct strip_frames *path);
