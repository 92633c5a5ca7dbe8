/* Parses the times that --since and --until take. */
#pragma once

#include "libbase/error.h"

/* Returns ERROR_FAILED if the text does not even look like a time, and ERROR_USAGE if it is an
 * invalid or ambiguous time. A clock time without a date means its first occurrence after `after`,
 * or if `after` is INT64_MIN, its latest occurrence up to `now`. */
MUST_USE struct error *time_parse(const char *text, int64_t now, int64_t after, int64_t *out);
