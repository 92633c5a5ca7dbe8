/* The source and instructions that a page carries. */
#pragma once

#include "pp/annotate/sources.h"
#include "pp/view/data.h"

/* Adds the raw names of the functions that are worth it: those that are hottest in some moment or
 * in all together. */
void page_code_choose(const struct profile *flat, size_t max, struct strpool *names);
/* Appends the member "listings", and adds their spots to `data`. All of the profile's cells must
 * be in the listing's functions. */
void page_code_put(struct sources *sources, struct page_data *data, struct json *json);
