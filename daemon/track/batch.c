#include "daemon/track/batch.h"

void batch_add(struct batch *batch, struct process *process, const struct record *record,
	       const struct user_stack *stack, const struct trace *trace, struct due due)
{
	if (!batch->at) {
		batch->at = ecalloc(BATCH_SIZE, sizeof(*batch->at));
		batch->team = team_new(sizeof(struct unwinder));
	}
	struct batched *sample = &batch->at[batch->len++];

	sample->process = process_snapshot(process);
	sample->record = *record;
	sample->stack = *stack;
	sample->due = due;
	trace_copy(&sample->trace, trace);
	vec_each(frame, &trace->frames)
		mapped_file_ref(frame->file);
}

static void unwind_one(void *context, void *own, size_t item)
{
	struct batched *sample = &((struct batch *)context)->at[item];
	struct unwound found = unwind_in(own, sample->process, sample->record.time, &sample->stack);
	struct stack_frame *frames = sample->unwound.frames;

	/* The thread's own frames are overwritten by its next sample. */
	if (!frames || found.depth > sample->unwound.depth)
		frames = erealloc(frames, found.depth, sizeof(*frames));
	sample->unwound = found;
	sample->unwound.frames = memcpy(frames, found.frames, found.depth * sizeof(*frames));
}

void batch_run(struct batch *batch, struct unwinder *own,
	       void (*finish)(void *context, struct batched *sample), void *context)
{
	if (!batch->len)
		return;
	team_run(batch->team, batch->helpers, unwind_one, batch, own, batch->len);
	for (struct batched *sample = batch->at; sample < batch->at + batch->len; sample++) {
		size_t referenced = sample->trace.frames.len;

		finish(context, sample);
		while (referenced--)
			mapped_file_unref(sample->trace.frames.at[referenced].file);
		process_snapshot_release(sample->process);
	}
	batch->len = 0;
}

void batch_release(struct batch *batch)
{
	for (size_t i = 0; batch->at && i < BATCH_SIZE; i++) {
		vec_release(&batch->at[i].trace.frames);
		free(batch->at[i].unwound.frames);
	}
	free(TAKE(batch->at));
	team_free(TAKE(batch->team));
}
