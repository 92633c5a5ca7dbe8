/* The remarks that are shown beside a function's name. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

/* The members are as in struct location. */
struct remarks {
	uint32_t defined_in, aliases, inlined_into;
};

/* Appends " (a.c)", " (inlined into g, into h)" and " (also f2)", where they apply. Without `all`,
 * it shows only the first few aliases, and none that only respell the name. */
void put_symbol_remarks(struct buf *out, const struct profile *profile, uint32_t name,
			struct remarks remarks, bool all);
/* Appends the items of a list; see LIST_MARK. */
void list_split(const char *list, struct texts *out);
/* Writes a list as an array of strings. */
void json_list(struct json *json, const char *name, const char *list);
