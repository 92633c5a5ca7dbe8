/* Chooses and writes the source lines and instructions that the web page includes. */
#pragma once

#include "pp/annotate/sources.h"
#include "pp/view/data.h"

/* Adds to `names` the raw names of at most `max` functions whose code is worth including: those
 * that are hottest in one time step or over the whole range. */
void page_code_choose(const struct profile *flat, size_t max, struct strpool *names);
/* Appends the JSON member "listings", and adds their spots to `data`. All of the profile's buckets
 * must be in the listing's functions. */
void page_code_put(struct sources *sources, struct page_data *data, struct json *json);
