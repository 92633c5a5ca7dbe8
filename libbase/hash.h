/* Hashing for in-memory tables. The seed differs in each process, because other users choose the
 * addresses and names that become keys. Never store these values. */
#pragma once

#include "libbase/util.h"

extern uint64_t hash_seed;

static inline uint64_t hash_word(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15U;
	state ^= state >> 32;
	state *= 0xd6e8feb86659fd93U;
	return state ^ (state >> 32);
}

static inline uint64_t hash_bytes(const void *bytes, size_t len)
{
	const uint8_t *at = bytes;
	uint64_t state = hash_seed + len;
	uint64_t word;

	for (; len >= sizeof(word); at += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		state = hash_word(state, word);
	}
	if (len) {
		word = 0;
		memcpy(&word, at, len);
		state = hash_word(state, word);
	}
	return state;
}

static inline uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

/* An open-addressed index over entries in a separate array. A zeroed index is empty. */
struct hash_index {
	struct hash_slot {
		uint32_t hash;
		uint32_t entry; /* position plus one; 0 marks a free slot */
	} * slots;
	size_t mask, used;
};

/* Makes room for so many entries in all. */
void hash_index_reserve(struct hash_index *index, size_t count);

static inline void hash_index_make_room(struct hash_index *index)
{
	if (2 * (index->used + 1) > index->mask + 1)
		hash_index_reserve(index, index->used + 1);
}

/* Empties the index, and keeps its memory. */
void hash_index_clear(struct hash_index *index);
void hash_index_release(struct hash_index *index);

/* Returns the position of the entry with `key`, in an array of `size`-byte entries that each begin
 * with a `key_size`-byte key. A key that is new gets the next position, `index->used - 1`. */
static inline uint32_t hash_index_find_or_add(struct hash_index *index, const void *entries,
					      size_t size, const void *key, size_t key_size)
{
	uint32_t hash = (uint32_t)hash_bytes(key, key_size);

	hash_index_make_room(index);
	for (size_t at = hash & index->mask;; at = (at + 1) & index->mask) {
		struct hash_slot *slot = &index->slots[at];

		if (!slot->entry) {
			*slot = (struct hash_slot){ hash, (uint32_t)++index->used };
			return slot->entry - 1;
		}
		if (slot->hash == hash &&
		    memcmp((const char *)entries + (slot->entry - 1) * size, key, key_size) == 0)
			return slot->entry - 1;
	}
}

/* Returns the first slot at which a key would be looked for, to fetch it ahead. The index must have
 * slots. */
static inline const struct hash_slot *hash_index_home(const struct hash_index *index,
						      const void *key, size_t key_size)
{
	return &index->slots[(uint32_t)hash_bytes(key, key_size) & index->mask];
}

/* Returns the position of the entry with `key`, or UINT32_MAX if there is none. */
uint32_t hash_index_find(const struct hash_index *index, const void *entries, size_t size,
			 const void *key, size_t key_size);

/* A VEC whose entries are unique by their leading bytes, which must hold no padding. */
#define SET(type)                        \
	struct {                         \
		type *at;                \
		size_t len, cap;         \
		struct hash_index index; \
	}

/* Returns the position of the entry whose first `key_size` bytes equal those of `*entry`, appending
 * a copy of `*entry` if there is none. */
#define set_find_or_add(set, entry, key_size)                                                  \
	({                                                                                     \
		vec_reserve(set, (set)->len + 1);                                              \
		uint32_t place_ = hash_index_find_or_add(&(set)->index, (set)->at,             \
							 sizeof(*(set)->at), entry, key_size); \
		if (place_ == (set)->len)                                                      \
			(set)->at[(set)->len++] = *(entry);                                    \
		place_;                                                                        \
	})

/* Like set_find_or_add(), with all members before `first_value` as the key. Returns the entry's
 * address, which is valid until the set next grows. */
#define set_entry(set, entry, first_value)                                        \
	({                                                                        \
		size_t key_size_ = offsetof(__typeof__(*(set)->at), first_value); \
		uint32_t at_ = set_find_or_add(set, entry, key_size_);            \
		&(set)->at[at_];                                                  \
	})

/* Returns the position of the entry with that key, or UINT32_MAX if there is none. */
#define set_find(set, entry, key_size) \
	hash_index_find(&(set)->index, (set)->at, sizeof(*(set)->at), entry, key_size)

/* Like set_find_or_add(), with the whole entry as the key. */
#define set_intern(set, entry) set_find_or_add(set, entry, sizeof(*(set)->at))

#define set_release(set)                           \
	do {                                       \
		vec_release(set);                  \
		hash_index_release(&(set)->index); \
	} while (0)
