/* Strips the frames of the kernel's own sampling code from a sample. Use from one thread. */
#pragma once

#include "events/event.h"
#include "events/record/record.h"
#include "libbase/symtab.h"

/* All zeroes is valid, and knows no functions. */
struct strip_frames {
	struct symtab functions; /* those for which is_profiler_frame() holds, at their addresses */
	struct buf chain;
};

bool is_profiler_frame(const char *name);
/* Afterwards the sample starts where the program was. Its chain may point into `strip`, and is
 * valid until the next call. */
void strip_profiler_frames(struct strip_frames *strip, enum event_kind kind, struct sample *sample);
void strip_frames_release(struct strip_frames *strip);
