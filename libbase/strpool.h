/* Numbers distinct strings in order of arrival. Number 0 is the empty string, which stands for
 * "unknown" everywhere. The strings never move. A zeroed pool is empty. */
#pragma once

#include "libbase/cursor.h"
#include "libbase/hash.h"

struct strpool {
	VEC(char *) texts; /* number n is at n - 1 */
	struct hash_index index;
	struct texts chunks; /* hold the texts' bytes */
	char *free;	     /* in the last chunk */
	size_t room;
};

uint32_t strpool_add(struct strpool *pool, const char *text); /* NULL counts as empty */
/* Returns the text's number, or 0 if it is not in the pool. */
uint32_t strpool_find(const struct strpool *pool, const char *text);
void strpool_release(struct strpool *pool);
void strpool_encode(const struct strpool *pool, struct buf *out);
/* Fills an empty pool. A repeated string counts as an overrun. */
void strpool_decode(struct strpool *pool, struct cursor *c);

static inline const char *strpool_get(const struct strpool *pool, uint32_t number)
{
	return number ? pool->texts.at[number - 1] : "";
}

/* One more than the highest number. */
static inline size_t strpool_size(const struct strpool *pool)
{
	return pool->texts.len + 1;
}
