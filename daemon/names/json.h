/* Picks single values out of untrusted JSON. A value is a cursor at its start. One that is missing
 * or malformed is an overrun cursor, and so is all that is picked from it. Nothing is allocated,
 * and no depth of nesting costs stack. */
#pragma once

#include "libbase/cursor.h"

/* Returns an object's member. If the key is repeated, the first counts. */
struct cursor json_member(struct cursor object, const char *key);
/* Returns an array's first item, or the item after `item`. */
struct cursor json_first_item(struct cursor array);
struct cursor json_next_item(struct cursor item);
/* Copies a string. Returns false, and leaves `out` empty, if the value is no string, is empty, does
 * not fit, or has a control character or an escape for one beyond ASCII. */
bool json_get_text(struct cursor value, char *out, size_t size);
