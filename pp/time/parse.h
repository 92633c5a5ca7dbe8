/* Reading the times that --since and --until take. */
#pragma once

#include "libbase/error.h"

/* Gives ERROR_FAILED if the text does not even look like a time, and ERROR_USAGE if it is a wrong
 * or ambiguous one. A bare clock time is its first occurrence after `after`; with `after`
 * INT64_MIN, its latest up to `now`. */
MUST_USE struct error *time_parse(const char *text, int64_t now, int64_t after, int64_t *out);
