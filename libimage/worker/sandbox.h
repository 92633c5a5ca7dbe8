#pragma once

#include "libbase/error.h"

/* Gives up root, every capability, and all system calls but those that compute, read descriptors,
 * answer on the socket and look after children. Limits memory. There is no way back. */
MUST_USE struct error *sandbox_enter(void);
/* In a child, before it sees any file: gives up the calls that look after children. */
MUST_USE struct error *sandbox_tighten(void);
