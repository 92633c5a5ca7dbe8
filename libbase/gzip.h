#pragma once

#include "libbase/buf.h"

/* Appends the bytes as one gzip stream. */
void gzip_put(struct buf *out, const struct buf *bytes, bool is_hurried);
