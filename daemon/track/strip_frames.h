/* Takes the kernel's code for taking a sample out of that sample. Use from one thread. */
#pragma once

#include "events/event.h"
#include "events/record/record.h"
#include "libbase/symtab.h"

/* All zeroes knows no names. */
struct own_path {
	struct symtab functions; /* those for which own_path_has() holds, at their addresses */
	struct buf chain;
};

bool own_path_has(const char *name);
/* Afterwards the sample starts where the program was. Its chain may lead into `path`, until the
 * next call. */
void own_path_strip(struct own_path *path, enum event_kind kind, struct sample *sample);
void own_path_release(struct own_path *path);
