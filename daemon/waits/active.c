#include "daemon/waits/active.h"

#include "libbase/clock.h"

#define ACTIVE_FOR (10 * SECOND)
#define MOST_THREADS 65536

struct entry {
	struct polled_thread thread;
	int64_t added_at;
};

void active_threads_add(struct active_threads *active, struct polled_thread thread, int64_t now)
{
	struct entry *entry = intmap_get(&active->by_tid, thread.tid);

	if (!entry && active->by_tid.len < MOST_THREADS) {
		entry = ecalloc(1, sizeof(*entry));
		intmap_put(&active->by_tid, thread.tid, entry);
	}
	if (entry)
		*entry = (struct entry){ thread, MAX(entry->added_at, now) };
}

static bool drop_if_old(void *value, void *context)
{
	struct entry *entry = value;
	bool is_old = entry->added_at < ((struct active_threads *)context)->cutoff;

	if (is_old)
		free(entry);
	return is_old;
}

void active_threads_list(struct active_threads *active, int64_t now, struct polled_threads *out)
{
	active->cutoff = now - ACTIVE_FOR;
	intmap_sweep(&active->by_tid, drop_if_old, active);
	out->len = 0;
	intmap_each(slot, &active->by_tid)
		vec_add(out, ((struct entry *)slot->value)->thread);
}

void active_threads_release(struct active_threads *active)
{
	intmap_each(slot, &active->by_tid)
		free(slot->value);
	intmap_release(&active->by_tid);
}
