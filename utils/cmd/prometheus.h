/* A status in Prometheus's text exposition format. */
#pragma once

#include "libbase/buf.h"

/* `pairs` are names and values as the daemon sends them. One that is missing gives no metric. */
void prometheus_write(bool up, const struct buf *pairs, struct buf *out);
