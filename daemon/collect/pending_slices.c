#include "daemon/collect/pending_slices.h"

#include "daemon/threads/budget.h"

struct pending {
	struct raw_slice *slice;
	struct completion completion;
};

void pending_slices_add(struct pending_slices *pending_slices, struct raw_slice *slice,
			struct completion completion)
{
	vec_add(&pending_slices->slices, { slice, completion });
}

void pending_slices_send(struct pending_slices *pending_slices, struct writer_thread *writer_thread)
{
	size_t kept = 0;
	size_t memory = 0;

	vec_each(pending, &pending_slices->slices) {
		if (kept || pending->slice->waiting) {
			pending_slices->slices.at[kept++] = *pending;
			memory += raw_slice_memory(pending->slice);
			continue;
		}
		raw_slice_finish(pending->slice);
		for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
			pending_slices->counters[i] +=
				pending->slice->batch.tables.slices.at->counters[i];
		writer_thread_submit(writer_thread, pending->slice, pending->completion);
	}
	pending_slices->slices.len = kept;
	budget_set(BUDGET_PENDING, memory);
	if (!kept)
		vec_release(&pending_slices->slices);
}
