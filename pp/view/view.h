/* `everprof view`: writes one self-contained web page. */
#pragma once

#include "pp/annotate/listing.h"

#define VIEW_MAX_STEPS 360

/* `overview` is an earlier result for the same selection, with at least one slice, whose query has
 * the time step to use. Of the settings in `sources`, only those that locate source files
 * matter. */
MUST_USE struct error *view_write(const struct profile *overview, struct symbolizer *symbolizer,
				  const struct annotate_settings *sources, struct buf *out);
