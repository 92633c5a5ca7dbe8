#include "libbase/strpool.h"

/* A new chunk grows with the pool, so a small pool wastes little. */
#define BYTES_PER_TEXT 16
#define LARGEST_CHUNK ((size_t)32 << 10)

/* Returns the text's slot, or the free slot where it belongs. */
static struct hash_slot *slot_of(const struct strpool *pool, const char *text)
{
	const struct hash_index *index = &pool->index;
	uint32_t hash = (uint32_t)hash_text(text);

	for (size_t at = hash & index->mask;; at = (at + 1) & index->mask) {
		struct hash_slot *slot = &index->slots[at];

		if (!slot->entry)
			slot->hash = hash;
		if (!slot->entry ||
		    (slot->hash == hash && streq(strpool_get(pool, slot->entry), text)))
			return slot;
	}
}

static char *store(struct strpool *pool, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > pool->room) {
		pool->room = MAX(size, MIN(pool->texts.len * BYTES_PER_TEXT, LARGEST_CHUNK));
		pool->free = *vec_add(&pool->chunks, erealloc(NULL, pool->room, 1));
	}
	pool->room -= size;
	pool->free += size;
	return memcpy(pool->free - size, text, size);
}

uint32_t strpool_add(struct strpool *pool, const char *text)
{
	if (!text || !*text)
		return 0;
	hash_index_make_room(&pool->index);
	struct hash_slot *slot = slot_of(pool, text);

	if (!slot->entry) {
		vec_add(&pool->texts, store(pool, text));
		slot->entry = (uint32_t)++pool->index.used;
	}
	return slot->entry;
}

uint32_t strpool_find(const struct strpool *pool, const char *text)
{
	return pool->texts.len ? slot_of(pool, text)->entry : 0;
}

void strpool_release(struct strpool *pool)
{
	texts_release(&pool->chunks);
	pool->room = 0;
	vec_release(&pool->texts);
	hash_index_release(&pool->index);
}

void strpool_encode(const struct strpool *pool, struct buf *out)
{
	buf_varint(out, pool->texts.len);
	vec_each(text, &pool->texts)
		buf_string(out, *text);
}

void strpool_decode(struct strpool *pool, struct cursor *c)
{
	uint32_t count = cursor_count(c);

	for (uint32_t number = 1; number <= count && !c->overrun; number++) {
		if (strpool_add(pool, cursor_string(c)) != number)
			c->overrun = true;
	}
}
