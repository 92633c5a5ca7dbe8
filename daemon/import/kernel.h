/* The kernel of a recording, its modules and its BPF programs. */
#pragma once

#include "daemon/import/binaries.h"
#include "daemon/proc/address_space.h"

/* Applies a kernel mapping record, or a RECORD_BPF, to `space`. */
void kernel_take(struct binaries *e, struct address_space *space, const struct record *record);
/* For a recording that has no kernel mapping, takes the kernel's address from a kallsyms that the
 * user offers. */
void kernel_assume(struct binaries *e, struct address_space *space);
/* Whether the recording's kernel is the one that runs on this machine. */
bool kernel_is_running(const struct binaries *e);
MUST_USE struct error *kernel_load(struct binaries *e, const struct mapped_file *file,
				   struct image_info *out);
