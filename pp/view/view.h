/* `everprof view`: one web page that needs nothing else. */
#pragma once

#include "pp/annotate/listing.h"

#define VIEW_MAX_STEPS 360

/* `overview` has slices; see survey.h. Of the settings, only where sources are found matters. */
MUST_USE struct error *view_write(const struct profile *overview, struct symbolizer *symbolizer,
				  const struct annotate_settings *sources, struct buf *out);
