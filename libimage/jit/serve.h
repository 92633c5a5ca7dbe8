/* The worker's side of REQUEST_JIT. */
#pragma once

#include "libbase/cursor.h"

MUST_USE struct error *jit_serve(int fd, struct cursor body, struct buf *reply);
