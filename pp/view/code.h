/* Chooses and writes the source lines and instructions that the web page includes. */
#pragma once

#include "pp/annotate/sources.h"
#include "pp/view/data.h"

/* Adds to `names` the raw names of at most `max` functions whose code is worth including: those
 * that are hottest in one time step or over the whole range. */
void page_code_choose(const struct profile *flat, size_t max, struct strpool *names);
/* Appends the JSON member "listings", and adds their spots to `data`, for all functions that the
 * profile has buckets in. Of the settings, only `context` and those that locate source files
 * matter. */
void page_code_put(const struct profile *profile, struct symbolizer *symbolizer,
		   struct annotate_settings settings, struct page_data *data, struct json *json);
