#pragma once

#include "libbase/error.h"

/* Gives up root, every capability, and all system calls but those that compute, read descriptors
 * and answer on the socket. Limits memory. There is no way back. */
MUST_USE struct error *sandbox_enter(void);
