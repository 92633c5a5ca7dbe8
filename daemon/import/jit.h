/* Names the JIT code of an imported recording, from the perf maps and jitdumps that are still
 * there. */
#pragma once

#include "daemon/import/binaries.h"
#include "daemon/sources/jit/files.h"

struct recorded_jit {
	struct binaries *binaries;
	struct jit_recording where;
	struct frame_source *source; /* NULL if no such file could be the recording's */
};

/* `binaries` is borrowed, and must be open. Do not move `out` afterwards. */
void recorded_jit_open(struct binaries *binaries, bool has_other_clock, struct recorded_jit *out);
/* Call it after all the files that were identified have been released. */
void recorded_jit_close(struct recorded_jit *jit);
/* Returns the lookup for a process's JIT code or its jitdump, or NULL for any other file. */
const struct file_lookup *recorded_jit_identify(struct recorded_jit *jit,
						const struct mapped_file *file);
/* Returns what was found for a file with such a lookup, or NULL. */
const struct image_info *recorded_jit_info(const struct mapped_file *file);
