/* What was measured, and how far to trust it: the top of every report. */
#pragma once

#include "pp/format/json.h"
#include "pp/format/style.h"
#include "pp/profile/profile.h"

/* Writes two lines: where the samples are from, and how many there are and how good. */
void header_text(const struct profile *profile, struct page *page);
/* The same in one line, for a report of two profiles. */
void header_line(const struct profile *profile, struct page *page);
/* Writes the facts of header_text() as members of the open JSON object. */
void header_json(const struct profile *profile, struct json *json);
