/* The kernel of a recording, its modules and its BPF programs. */
#pragma once

#include "daemon/import/binaries.h"
#include "daemon/proc/address_space.h"

/* Takes a mapping of the kernel's, or a RECORD_BPF. */
void kernel_take(struct binaries *e, struct address_space *space, const struct record *record);
/* For a recording that has no mapping of its kernel: a kallsyms that the user offers says where it
 * was. */
void kernel_assume(struct binaries *e, struct address_space *space);
/* Whether that very kernel runs on this machine. */
bool kernel_is_running(const struct binaries *e);
MUST_USE struct error *kernel_load(struct binaries *e, const struct mapped_file *file,
				   struct image_info *out);
