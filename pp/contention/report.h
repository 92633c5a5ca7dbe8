/* The report on contention. */
#pragma once

#include "pp/contention/lines.h"
#include "pp/format/style.h"

/* The text is at most 100 columns wide. */
void contention_text(const struct profile *profile, const struct contention *contention,
		     struct page *page);
void contention_json(const struct profile *profile, const struct contention *contention,
		     struct buf *out);
