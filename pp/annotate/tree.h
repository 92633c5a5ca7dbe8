/* Annotated copies of sources, laid out like the sources themselves. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

/* Writes `text` at the source's path below `root`. A file that is there already is replaced only if
 * it has `signature` in it. */
MUST_USE struct error *tree_write(const char *root, const char *source, const char *signature,
				  const struct buf *text);
