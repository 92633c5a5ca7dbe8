#include "daemon/track/deferred.h"

#include "daemon/threads/budget.h"

struct kept_trace {
	unsigned refs;
	struct trace trace; /* holds references to its files */
	uint64_t hash;

	/* NULL once the trace is unwound. */
	struct unfinished {
		struct process *process;
		struct record record; /* with only the language frames of what it points to */
		struct user_stack stack;
		struct mapped_file *awaited; /* at the last try, if there was one */
		VEC(struct due) dues;
		size_t size;
		uint8_t bytes[];
	} * rest;
};

bool deferred_has_room(const struct deferred_stacks *deferred)
{
	return deferred->bytes < budget_limit(BUDGET_STACKS);
}

static void hold_files(struct kept_trace *kept, size_t first)
{
	for (size_t i = first; i < kept->trace.frames.len; i++) {
		mapped_file_ref(kept->trace.frames.at[i].file);
		kept->hash = hash_word(kept->hash, kept->trace.frames.at[i].offset);
	}
}

static struct unfinished *set_aside(struct process *process, const struct record *record,
				    const struct user_stack *stack)
{
	size_t size = sizeof(struct unfinished) + stack->copy.bytes.len + stack->copy.pieces.len +
		      stack->chain.len + record->sample.language.len;
	struct unfinished *rest = erealloc(NULL, size, 1);
	struct cursor *parts[] = { &rest->stack.copy.bytes, &rest->stack.copy.pieces,
				   &rest->stack.chain, &rest->record.sample.language };

	*rest = (struct unfinished){ .process = process_snapshot(process),
				     .record = *record,
				     .stack = *stack,
				     .size = size };
	for (size_t i = 0, at = 0; i < ARRAY_LEN(parts); at += parts[i++]->len) {
		if (parts[i]->len)
			parts[i]->data = memcpy(rest->bytes + at, parts[i]->data, parts[i]->len);
	}
	return rest;
}

struct kept_trace *deferred_keep(struct deferred_stacks *deferred, const struct trace *trace,
				 struct process *process, const struct record *record,
				 const struct user_stack *stack)
{
	struct kept_trace *kept = ecalloc(1, sizeof(*kept));

	*kept = (struct kept_trace){ .refs = 1, .hash = record->tid };
	trace_copy(&kept->trace, trace);
	hold_files(kept, 0);
	if (stack) {
		kept->rest = set_aside(process, record, stack);
		kept->refs++;
		budget_set(BUDGET_STACKS, deferred->bytes += kept->rest->size);
		vec_add(&deferred->traces, kept);
	}
	return kept;
}

void kept_trace_count(struct deferred_stacks *deferred, struct kept_trace *kept, struct due due)
{
	if (!kept->rest) {
		trace_count(deferred->tracer, &kept->trace, &due);
		return;
	}
	due.slice->waiting++;
	vec_add(&kept->rest->dues, due);
}

uint64_t kept_trace_hash(const struct kept_trace *kept)
{
	return kept->hash;
}

const struct trace *kept_trace_frames(const struct kept_trace *kept)
{
	return &kept->trace;
}

void kept_trace_release(struct kept_trace *kept)
{
	if (--kept->refs)
		return;
	vec_each(frame, &kept->trace.frames)
		mapped_file_unref(frame->file);
	vec_release(&kept->trace.frames);
	free(kept);
}

static bool finish(struct deferred_stacks *deferred, struct kept_trace *kept, int64_t cutoff)
{
	struct unfinished *rest = kept->rest;
	struct trace *whole = &deferred->finishing;
	size_t known = kept->trace.frames.len;
	bool is_late = rest->record.time < cutoff;

	if (!is_late && rest->awaited && !trace_is_ready(deferred->tracer, rest->awaited))
		return false;
	mapped_file_unref(TAKE(rest->awaited));
	trace_copy(whole, &kept->trace);
	if (!trace_unwind(deferred->tracer, rest->process, &rest->record, &rest->stack, NULL,
			  is_late ? TRACE_GIVES_UP : TRACE_WAITS, whole)) {
		rest->awaited = mapped_file_ref(deferred->tracer->awaited);
		return false;
	}
	if (kept->refs > 1) { /* it will be counted again */
		trace_copy(&kept->trace, whole);
		hold_files(kept, known);
	}
	vec_each(due, &rest->dues) {
		trace_count(deferred->tracer, whole, due);
		due->slice->waiting--;
	}
	budget_set(BUDGET_STACKS, deferred->bytes -= rest->size);
	process_snapshot_release(rest->process);
	vec_release(&rest->dues);
	free(TAKE(kept->rest));
	kept_trace_release(kept);
	return true;
}

void deferred_retry(struct deferred_stacks *deferred, int64_t cutoff)
{
	size_t left = 0;

	for (size_t i = 0; i < deferred->traces.len; i++) {
		struct kept_trace **kept = &deferred->traces.at[i];

		/* The traces were set aside a round ago, so they have left the CPU cache. */
		if (i + 2 < deferred->traces.len) {
			__builtin_prefetch(kept[2]);
			prefetch(kept[1]->rest, sizeof(struct unfinished) + 1024);
			__builtin_prefetch(kept[1]->trace.frames.at);
		}
		if (!finish(deferred, *kept, cutoff))
			deferred->traces.at[left++] = *kept;
	}
	deferred->traces.len = left;
	vec_release(&deferred->finishing.frames);
	if (!left)
		vec_release(&deferred->traces);
}
