/* The kernel of a recording, its modules and its BPF programs. */
#pragma once

#include "daemon/import/binaries.h"
#include "daemon/proc/address_space.h"

/* Takes a mapping of the kernel's, or a RECORD_BPF. */
void kernel_take(struct evidence *e, struct space *space, const struct record *record);
/* For a recording that has no mapping of its kernel: a kallsyms that the user offers says where it
 * was. */
void kernel_assume(struct evidence *e, struct space *space);
/* Whether that very kernel runs on this machine. */
bool kernel_is_running(const struct evidence *e);
MUST_USE struct error *kernel_learn(struct evidence *e, const struct mapped_file *file,
				    struct learnt *out);
