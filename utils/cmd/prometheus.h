/* Writes the daemon's status in Prometheus's text exposition format. */
#pragma once

#include "libbase/buf.h"

/* `pairs` holds names and values as the daemon sends them. A missing number produces no metric. */
void prometheus_write(bool up, const struct buf *pairs, struct buf *out);
/* Counts the incidents of the last hour in a database. It writes nothing if that is unreadable. */
void prometheus_write_incidents(const char *database, struct buf *out);
