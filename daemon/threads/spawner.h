/* Starts workers from a thread that has a table of descriptors of its own. A new process closes
 * every descriptor that it inherits, and closing a file on a hung FUSE mount hangs. So one such
 * file in the shared table would keep every later worker from starting. */
#pragma once

#include "libbase/error.h"

/* Call it before any sampled file is opened. The thread stays until the process ends. */
MUST_USE struct error *spawner_start(void);
