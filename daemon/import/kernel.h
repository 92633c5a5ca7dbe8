/* The kernel of a recording, its modules and its BPF programs. */
#pragma once

#include "daemon/import/evidence.h"
#include "daemon/track/space.h"

/* Takes a mapping of the kernel's, or a RECORD_BPF. */
void kernel_take(struct evidence *evidence, struct space *space, const struct record *record);
/* Whether that very kernel runs on this machine. */
bool kernel_is_running(const struct evidence *evidence);
MUST_USE struct error *kernel_learn(struct evidence *evidence, const struct mapped_file *file,
				    struct learnt *out);
