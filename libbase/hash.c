#include "libbase/hash.h"

#include <sys/random.h>

uint64_t hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	/* Early in boot there may be no randomness yet. Use the load address then. */
	if (getrandom(&hash_seed, sizeof(hash_seed), GRND_NONBLOCK) != sizeof(hash_seed))
		hash_seed = (uintptr_t)&hash_seed;
}

void hash_index_reserve(struct hash_index *index, size_t count)
{
	size_t old_size = index->slots ? index->mask + 1 : 0;
	size_t size = MAX(old_size, 64);

	while (size < 2 * count)
		size *= 2;
	if (size == old_size)
		return;
	/* Not calloc(): a fresh page that is read before it is written faults twice. */
	struct hash_slot *slots =
		memset(erealloc(NULL, size, sizeof(*slots)), 0, size * sizeof(*slots));

	for (size_t i = 0; i < old_size; i++) {
		size_t at = index->slots[i].hash & (size - 1);

		if (!index->slots[i].entry)
			continue;
		while (slots[at].entry)
			at = (at + 1) & (size - 1);
		slots[at] = index->slots[i];
	}
	free(index->slots);
	index->slots = slots;
	index->mask = size - 1;
}

void hash_index_clear(struct hash_index *index)
{
	if (index->used)
		memset(index->slots, 0, (index->mask + 1) * sizeof(*index->slots));
	index->used = 0;
}

void hash_index_release(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){ 0 };
}

uint32_t hash_index_find(const struct hash_index *index, const void *entries, size_t size,
			 const void *key, size_t key_size)
{
	uint32_t hash = (uint32_t)hash_bytes(key, key_size);

	for (size_t at = hash & index->mask; index->slots && index->slots[at].entry;
	     at = (at + 1) & index->mask) {
		const struct hash_slot *slot = &index->slots[at];

		if (slot->hash == hash &&
		    memcmp((const char *)entries + (slot->entry - 1) * size, key, key_size) == 0)
			return slot->entry - 1;
	}
	return UINT32_MAX;
}
