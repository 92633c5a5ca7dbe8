#include "daemon/sources/jit/recall.h"

#define STRETCH_BITS 16
#define MAX_STRETCHES 4096
#define LONG_AGO 1

void jit_recall_want(struct jit_recall *recall, uint64_t address)
{
	if (recall->stretches.len < MAX_STRETCHES &&
	    !intmap_put(&recall->stretches, address >> STRETCH_BITS, recall))
		recall->is_read = false;
}

bool jit_recall_begin(struct jit_recall *recall, uint64_t version)
{
	if (!recall->stretches.len || (recall->is_read && recall->version == version))
		return false;
	jit_index_release(&recall->index);
	recall->index = (struct jit_index){ 0 };
	recall->is_read = false;
	recall->version = version;
	return true;
}

static bool is_wanted(const struct jit_recall *recall, const struct jit_entry *entry)
{
	uint64_t first = entry->start >> STRETCH_BITS;
	uint64_t last = (entry->start + entry->size) >> STRETCH_BITS;

	/* Keeping a huge entry is quicker than checking each stretch that it covers. */
	return last - first > 1 || intmap_get(&recall->stretches, first) ||
	       intmap_get(&recall->stretches, last);
}

void jit_recall_add(struct jit_recall *recall, struct jit_listing *listing)
{
	size_t kept = 0;

	vec_each(entry, &listing->entries) {
		if (is_wanted(recall, entry))
			listing->entries.at[kept++] = *entry;
	}
	listing->entries.len = kept;
	jit_index_add(&recall->index, listing, LONG_AGO);
}

void jit_recall_end(struct jit_recall *recall)
{
	if (recall->index.times_forgotten) /* the next slice starts afresh with its own stretches */
		jit_recall_release(recall);
	else
		recall->is_read = true;
}

bool jit_recall_knows(const struct jit_recall *recall, uint64_t address)
{
	return recall->is_read && intmap_get(&recall->stretches, address >> STRETCH_BITS);
}

void jit_recall_release(struct jit_recall *recall)
{
	intmap_release(&recall->stretches);
	jit_index_release(&recall->index);
	*recall = (struct jit_recall){ 0 };
}
