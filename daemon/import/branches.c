#include "daemon/import/branches.h"

/* No function runs straight on for this long. A longer stretch spans branches that were missed. */
#define LONGEST_STRETCH (1 << 20)

static struct file_offset resolve(struct resolver *resolver, struct process *process,
				  const struct record *record, uint64_t address)
{
	struct file_offset at = resolve_address(resolver, process, record, MODE_USER, address);

	return at.file && at.file->kind == DB_IMAGE_ELF ? at : (struct file_offset){ 0 };
}

static void count_pair(struct raw_slice *slice, struct context_handle context, uint32_t event,
		       struct file_offset first, struct file_offset second)
{
	uint32_t caller = first.file ? aggregator_frame(slice, 0, first.file, first.offset) : 0;
	const struct raw_row row = { { second.offset, aggregator_file(slice, second.file), caller },
				     .samples = 1,
				     .weight = 1 };

	aggregator_count(slice, context, event, &row, 0);
}

void branches_count(struct resolver *resolver, struct process *process, struct context_key who,
		    const struct perf_decoded *sample, struct raw_slice *slice)
{
	uint32_t event = who.event++;
	struct context_handle reached = aggregator_context(slice, &who);
	struct file_offset next = { 0 }; /* the source of the branch that was taken next */

	who.event = event;
	struct context_handle taken = aggregator_context(slice, &who);

	resolver_tidy(resolver);
	vec_each(branch, &sample->branches) {
		struct file_offset from = resolve(resolver, process, &sample->record, branch->from);
		struct file_offset to = resolve(resolver, process, &sample->record, branch->to);

		if (to.file)
			count_pair(slice, taken, event, from, to);
		if (to.file && to.file == next.file && next.offset - to.offset < LONGEST_STRETCH)
			count_pair(slice, reached, event + 1, to, next);
		next = from;
	}
}
