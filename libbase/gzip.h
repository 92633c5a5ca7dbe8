/* Compresses a buffer in the gzip format. */
#pragma once

#include "libbase/buf.h"

/* Appends the bytes as one gzip stream. `is_hurried` prefers speed to size. */
void gzip_put(struct buf *out, const struct buf *bytes, bool is_hurried);
