/* A map from integers to non-NULL pointers, with removal. It does not own the values. A zeroed map
 * is empty. */
#pragma once

#include "libbase/hash.h"

struct intmap {
	struct intmap_slot {
		uint64_t key;
		void *value;
	} * slots;
	size_t size, len;
};

void *intmap_get(const struct intmap *map, uint64_t key);
/* Returns the value that was replaced, or NULL. */
void *intmap_put(struct intmap *map, uint64_t key, void *value);
/* Returns the value that was removed, or NULL. */
void *intmap_remove(struct intmap *map, uint64_t key);
/* Removes every entry for which `drop`, which may free the value, returns true. */
void intmap_sweep(struct intmap *map, bool (*drop)(void *value, void *context), void *context);
void intmap_release(struct intmap *map);

#define intmap_each(slot, map)                                                                   \
	for (struct intmap_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->size; \
	     slot++)                                                                             \
		if (slot->value)
