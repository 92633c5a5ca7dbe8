/* A flame graph, as one SVG file that needs nothing else. */
#pragma once

#include "pp/calls/folded.h"

void flame_write(const struct profile *profile, struct folded *folded, struct buf *out);
