/* The web page itself, which is built from the files of pp/view/page. */
#pragma once

#include "libbase/buf.h"

/* Appends the page, with a compressed packet in it. With an empty packet, the page asks the server
 * that it came from for its data. */
void page_write(const struct buf *packet, struct buf *out);
