#include "daemon/images/lock_waits.h"

#include "daemon/count/locks.h"
#include "libbase/intmap.h"
#include "libbase/wait_kind.h"
#include "libdb/images/images.h"

#define MOST_IMAGES 4096 /* with locks, and also without */

struct lock_waits {
	int db;
	/* By the hash of an image's id. Files point to the tables, so those stay. */
	struct intmap with_locks, without;
	struct symtab none;
};

struct lock_waits *lock_waits_new(int db)
{
	struct lock_waits *lock_waits = ecalloc(1, sizeof(*lock_waits));

	lock_waits->db = db;
	return lock_waits;
}

static void load(int db, const struct image_info *info, struct symtab *out)
{
	scoped(symtab_release) struct symtab all = { 0 };
	scoped(symtab_release) struct symtab chosen = { 0 };

	error_free(db_image_load_symbols(db, info->id, &all));
	locks_choose(&all, &chosen);
	vec_each(segment, &info->facts.segments) {
		vec_each(symbol, &chosen.symbols) {
			if (symbol->start - segment->address < segment->size)
				symtab_add(out, symbol->start - segment->address + segment->offset,
					   symbol->size, symtab_name(&chosen, symbol));
		}
	}
}

static const struct symtab *locks_of(struct lock_waits *lock_waits, const struct image_info *info)
{
	uint64_t key = hash_text(info->id);
	struct symtab *locks =
		intmap_get(&lock_waits->with_locks, key) ?: intmap_get(&lock_waits->without, key);

	if (locks || lock_waits->with_locks.len == MOST_IMAGES)
		return locks ?: &lock_waits->none;
	locks = ecalloc(1, sizeof(*locks));
	load(lock_waits->db, info, locks);
	if (locks->symbols.len) {
		intmap_put(&lock_waits->with_locks, key, locks);
		return locks;
	}
	free(locks);
	if (lock_waits->without.len == MOST_IMAGES)
		intmap_release(&lock_waits->without);
	intmap_put(&lock_waits->without, key, &lock_waits->none);
	return &lock_waits->none;
}

static bool is_for_lock(struct lock_waits *lock_waits, struct image_cache *cache,
			const struct raw_slice *slice, const struct raw_frame *frame, int64_t begun)
{
	struct lock_walk walk = { 0 };

	for (;; frame = &slice->frames.at[frame->caller - 1]) {
		struct mapped_file *file = slice->files.at[frame->file];
		const struct image_info *info = lock_walk_needs(file) && !file->locks
							? image_cache_await(cache, file, begun)
							: NULL;

		if (info && info->stored && !mapped_file_shift(file))
			file->locks = locks_of(lock_waits, info);
		if (!lock_walk_step(&walk, (struct file_offset){ file, frame->offset }) ||
		    !frame->caller)
			return walk.is_lock;
	}
}

void lock_waits_relabel(struct lock_waits *lock_waits, struct image_cache *cache,
			struct raw_slice *slice, int64_t begun)
{
	struct db_tables *tables = &slice->batch.tables;
	uint32_t idle = strpool_find(&tables->strings, wait_kind_names[WAIT_IDLE]);

	for (size_t i = 0; idle && i < slice->rows.len; i++) {
		struct raw_row *row = &slice->rows.at[i];
		struct db_context context = tables->contexts.at[row->context];

		if (context.labels != idle ||
		    !is_for_lock(lock_waits, cache, slice, &row->at, begun))
			continue;
		context.labels = strpool_add(&tables->strings, wait_kind_names[WAIT_LOCK]);
		row->context = set_intern(&tables->contexts, &context);
	}
}

void lock_waits_free(struct lock_waits *lock_waits)
{
	intmap_each(slot, &lock_waits->with_locks) {
		symtab_release(slot->value);
		free(slot->value);
	}
	intmap_release(&lock_waits->with_locks);
	intmap_release(&lock_waits->without);
	free(lock_waits);
}
