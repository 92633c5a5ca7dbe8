#include "daemon/track/language.h"

#define MOST_FRAMES 4096
#define MOST_DECODED (128 << 10)

static void describe_natives(struct languages *languages, const struct stack_frame *frames,
			     size_t depth, const struct file_offset *resolved)
{
	languages->natives.len = languages->unwound.len = 0;
	for (size_t i = 0; i < depth; i++) {
		const struct region *region = frames[i].region;
		bool is_jit = mapped_file_is_jit(region->file);

		vec_add(&languages->natives,
			{ .region = region,
			  .address =
				  frames[i].offset +
				  (is_jit ? 0
					  : region->start - region_offset(region, region->start)),
			  .height = frames[i].height,
			  .is_jit = is_jit,
			  .record = frames[i].record,
			  .is_shared = region->file->mapping.is_shared });
		vec_add(&languages->unwound, resolved[i]);
	}
}

/* Adds the language frames from `first` up to `end`. */
static void add_run(struct languages *languages, struct sampled_stack *stack,
		    const struct merge_input *in, size_t first, size_t end, struct trace *trace)
{
	size_t at = first;

	for (; at < end && trace->frames.len < MOST_FRAMES; at++) {
		vec_reserve(&trace->frames, trace->frames.len + MAX_SITE_FRAMES);
		trace->frames.len +=
			functions_resolve(&languages->functions, stack, &in->frames[at],
					  trace->frames.at + trace->frames.len);
	}
	if (first < end && end == in->count && (stack->head.is_cut || at < end))
		vec_add(&trace->frames,
			functions_truncated(&languages->functions, stack->language));
}

static void interleave(struct languages *languages, struct sampled_stack *stack,
		       const struct merge_input *in, struct mapped_file *cut, struct trace *trace)
{
	bool is_in_loop =
		stack->record->sample.mode == MODE_USER && in->depth && in->natives->is_loop;
	size_t added = 0;

	for (size_t i = 0; i < in->depth; i++) {
		const struct native_frame *native = &in->natives[i];

		struct file_offset at = languages->unwound.at[i];

		/* Without a jitdump, nothing names an address in Java's code, so none is kept.
		 */
		if (native->is_loop && stack->language == LANGUAGE_JAVA && !stack->process->dump)
			at.offset = 0;
		at.offset |= native->is_loop ? OFFSET_IN_LOOP : 0;
		/* V8 has a native frame for each function. The innermost of a run stands for all.
		 */
		if (stack->language != LANGUAGE_JAVASCRIPT || !i || !native->is_loop ||
		    !native[-1].is_loop)
			vec_add(&trace->frames, at);
		if (is_in_loop && !added && native->frames)
			trace->leaf = (uint32_t)trace->frames.len;
		add_run(languages, stack, in, added, added + native->frames, trace);
		added += native->frames;
	}
	if (added < in->count && cut) {
		vec_add(&trace->frames, { cut, DB_NO_ADDRESS });
		trace->has_cut_frame = true;
	}
	add_run(languages, stack, in, added, in->count, trace);
	/* The compiled code of Ruby and PHP records its position only when it calls something. */
	if (trace->leaf && in->natives->is_jit && stack->language < LANGUAGE_JAVA &&
	    trace->frames.at[trace->leaf].offset != DB_NO_ADDRESS)
		trace->frames.at[trace->leaf].offset = DB_NO_LINE;
}

void languages_add_frames(struct languages *languages, const struct process *process,
			  const struct record *record, const struct stack_frame *frames,
			  size_t depth, struct mapped_file *cut, struct trace *trace)
{
	struct sampled_stack stack = { .process = process,
				       .record = record,
				       .may_decode = MOST_DECODED };
	struct cursor bytes = record->sample.language;

	cursor_copy(&bytes, &stack.head, sizeof(stack.head));
	struct merge_input in = {
		.runtime = registry_find(languages->registry, process, &stack.head),
		.head = &stack.head,
		.frames = languages->frames,
		.count = MIN(cursor_left(&bytes) / sizeof(*in.frames), MAX_LANGUAGE_FRAMES),
		.depth = depth,
		.is_whole = !cut
	};

	if (!in.runtime || bytes.overrun)
		return;
	if (stack.head.absent)
		pager_request(languages->pager, record->pid, stack.head.absent, record->time);
	cursor_copy(&bytes, languages->frames, in.count * sizeof(*in.frames));
	stack.language = in.runtime->table.language;
	if (stack.language == LANGUAGE_JAVA && process->jit)
		process->jit->distrusts_map = true;
	if (stack.language == LANGUAGE_JAVASCRIPT && process->jit)
		process->jit->buffers_dump = true;
	describe_natives(languages, frames, depth, trace->frames.at + trace->frames.len - depth);
	in.natives = languages->natives.at;
	if (!merge_stacks(&in))
		return;
	trace->frames.len -= depth;
	interleave(languages, &stack, &in, cut, trace);
}

void languages_release(struct languages *languages)
{
	functions_release(&languages->functions);
	vec_release(&languages->natives);
	vec_release(&languages->unwound);
}
