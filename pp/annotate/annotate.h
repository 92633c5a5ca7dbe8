/* `everprof annotate`: source and instructions with counts in the margin. */
#pragma once

#include "pp/annotate/listing.h"
#include "pp/format/style.h"

/* The profile must come from a query with LISTING_NEEDS. It is an error if there are samples but
 * none can be shown in the form that was asked for; the page then still says why. */
MUST_USE struct error *annotate_write(const struct profile *profile, struct symbolizer *symbolizer,
				      const struct annotate_settings *settings, struct page *page);
