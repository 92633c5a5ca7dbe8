/* Writes the daemon's status in Prometheus's text exposition format. */
#pragma once

#include "libbase/buf.h"

/* `pairs` holds names and values as the daemon sends them. A missing number produces no metric. */
void prometheus_write(bool up, const struct buf *pairs, struct buf *out);
