/* `everprof history`: what a database covers, with its gaps, reboots and marks. */
#pragma once

#include "pp/format/style.h"
#include "pp/time/stretches.h"

void history_text(const struct stretches *held, const char *database, struct page *page);
void history_json(const struct stretches *held, const char *database, struct buf *out);
