/* What was measured, and how far to trust it: the top of every report. */
#pragma once

#include "pp/format/json.h"
#include "pp/format/style.h"
#include "pp/profile/profile.h"

void header_text(const struct profile *profile, struct page *page);
/* The same facts, as members of the open object. */
void header_json(const struct profile *profile, struct json *json);
