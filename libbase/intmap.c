#include "libbase/intmap.h"

#define SLOTS_AHEAD 32

static size_t home_of(const struct intmap *map, uint64_t key)
{
	return hash_word(hash_seed, key) & (map->size - 1);
}

/* Returns the slot that holds `key`, or the free slot where it belongs. */
static struct intmap_slot *find(const struct intmap *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->size - 1);
	return &map->slots[at];
}

static void resize(struct intmap *map)
{
	struct intmap next = { .size = 16, .len = map->len };

	while (next.size < map->len * 4)
		next.size *= 2;
	next.slots = ecalloc(next.size, sizeof(*next.slots));
	intmap_each(slot, map)
		*find(&next, slot->key) = *slot;
	free(map->slots);
	*map = next;
}

void *intmap_get(const struct intmap *map, uint64_t key)
{
	return map->len ? find(map, key)->value : NULL;
}

void *intmap_put(struct intmap *map, uint64_t key, void *value)
{
	if (map->len * 2 >= map->size)
		resize(map);
	struct intmap_slot *slot = find(map, key);
	void *old = slot->value;

	*slot = (struct intmap_slot){ key, value };
	map->len += !old;
	return old;
}

void *intmap_remove(struct intmap *map, uint64_t key)
{
	void *old = intmap_get(map, key);

	if (!old)
		return NULL;
	size_t mask = map->size - 1;
	size_t hole = (size_t)(find(map, key) - map->slots);

	/* Pull back each later entry whose probe sequence runs through the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->len--;
	return old;
}

void intmap_sweep(struct intmap *map, bool (*drop)(void *value, void *context), void *context)
{
	size_t before = map->len;

	const struct intmap_slot *ahead = map->slots;

	intmap_each(slot, map) {
		/* The values lie all over the heap, and are seldom in the processor's caches. */
		for (; ahead < map->slots + map->size && ahead < slot + SLOTS_AHEAD; ahead++) {
			if (ahead->value)
				__builtin_prefetch(ahead->value);
		}
		if (drop(slot->value, context)) {
			slot->value = NULL;
			map->len--;
		}
	}
	if (map->len != before)
		resize(map); /* repairs the probe sequences and frees memory */
}

void intmap_release(struct intmap *map)
{
	free(map->slots);
	*map = (struct intmap){ 0 };
}
