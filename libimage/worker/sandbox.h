/* The worker's sandbox: no privileges, resource limits and a seccomp filter. */
#pragma once

#include "libbase/error.h"

/* Drops root and all capabilities, and limits memory. Allows only the system calls needed to
 * compute, read descriptors, reply on the socket and manage children. This cannot be undone. */
MUST_USE struct error *sandbox_enter(void);
/* Call it in a child, before it sees any file. Forbids the system calls that manage children, and
 * lowers the limit on memory to so many bytes, unless that is 0. */
MUST_USE struct error *sandbox_tighten(uint64_t memory);
