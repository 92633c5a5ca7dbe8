#include "daemon/track/callchain.h"

#include <linux/perf_event.h>

#include "daemon/unwind/sampled.h"
#include "libbase/text/text.h"
#include "libdb/format/truncation.h"

#define TRAMPOLINE_ARENA (64 << 10)
#define DUMP_READINGS 3 /* after which one without unwinding records is taken to get none */

bool trace_is_ready(struct tracer *tracer, struct mapped_file *file)
{
	const struct tracker_config *config = tracer->resolver.config;

	if (!file->table_is_known)
		file->table_is_known = config->table_of(config->context, file, &file->table);
	return file->table_is_known;
}

struct space_at_time {
	const struct address_space *space;
	int64_t time;
	const struct mapped_file *dump; /* whose rules apply to JIT code; or NULL */
};

/* CPython's trampolines for perf lie in such arenas. In some versions, they keep no frame pointer.
 */
static bool may_be_trampoline(const struct region *region, const struct region *callee)
{
	return callee && (region->end - region->start) % TRAMPOLINE_ARENA == 0 &&
	       strstr(path_base(callee->file->path), "python");
}

/* The unwinder's view of a process. It only reads. */
static struct code find_code(const void *context, const void *near, uint64_t address)
{
	const struct space_at_time *at = context;
	const struct region *region =
		near && region_holds(near, address) ? near : address_space_peek(at->space, address);

	if (!region || at->time < region->valid_from)
		return (struct code){ 0 };
	const struct mapped_file *file = region->file;
	const struct unwind_table *table = at->dump ? at->dump->table : NULL;

	if (mapped_file_is_jit(file))
		return (struct code){ region,
				      address,
				      .table = table,
				      .shift = table ? -table->base : 0,
				      .is_pending = at->dump && !at->dump->table_is_known,
				      .has_frame_pointers = true,
				      .may_be_trampoline = may_be_trampoline(region, near) };
	return (struct code){ region,
			      region_offset(region, address),
			      region_offset(region, region->start),
			      region_offset(region, region->end),
			      file->table,
			      .shift = file->table ? mapped_file_shift(file) : 0,
			      .is_pending = !file->table_is_known };
}

void tracer_init(struct tracer *tracer, const struct tracker_config *config)
{
	resolver_init(&tracer->resolver, config);
	for (enum db_counter cut = DB_FIRST_CUT; cut <= DB_LAST_CUT; cut++) {
		tracer->cuts[cut] = mapped_file_of_kind(DB_IMAGE_CUT, db_truncation_of(cut)->path,
							"", &(struct mapping){ 0 });
	}
}

void tracer_release(struct tracer *tracer)
{
	resolver_release(&tracer->resolver);
	for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
		mapped_file_unref(tracer->cuts[i]);
}

/* If the chain continues with `marker`, consumes it and the addresses of its context, and returns
 * those addresses. */
static struct cursor take_context(struct cursor *chain, uint64_t marker)
{
	struct cursor ahead = *chain;
	size_t size = 0;

	if (cursor_u64(&ahead) != marker)
		return cursor_over(NULL, 0);
	*chain = ahead;
	while (cursor_left(&ahead) && cursor_u64(&ahead) < (uint64_t)PERF_CONTEXT_MAX)
		size += sizeof(uint64_t);
	return cursor_part(chain, size);
}

/* Adds at most `max` of a context's addresses. The first is not a return address, and may be the
 * sampled address itself. Returns whether the trace now has any of them. */
static bool add_chain(struct tracer *tracer, struct process *process, const struct record *record,
		      enum cpu_mode mode, struct cursor addresses, size_t max, struct trace *trace)
{
	size_t taken = mode == record->sample.mode;

	cursor_take(&addresses, taken * sizeof(uint64_t));
	for (; cursor_left(&addresses) && taken < max; taken++) {
		struct file_offset at = resolve_address(&tracer->resolver, process, record, mode,
							cursor_u64(&addresses) - (taken > 0));

		/* Without a frame pointer, the kernel followed whatever the register held. */
		if (!at.file)
			break;
		vec_add(&trace->frames, at);
	}
	return taken > 0;
}

/* Within exec and exit, the registers are those of a program that is no longer there. */
static bool has_left_its_program(const struct thread *thread, const struct user_stack *stack)
{
	const struct process *process = thread->process;

	return process->awaits_app || (process->app && !process->space.count) ||
	       (!stack->copy.bytes.len && user_stack_may_be_in_call(stack));
}

/* A stack that was shed still has its innermost user frame, which is the last of the trace. */
static void add_language_to_shed(struct tracer *tracer, struct process *process,
				 const struct record *record, uint64_t address, struct trace *trace)
{
	struct languages *languages = tracer->resolver.config->languages;
	const struct stack_frame frame = { address_space_find(&process->space, address),
					   trace->frames.at[trace->frames.len - 1].offset, 0,
					   NO_RECORD };

	if (languages && frame.region && record->sample.language.len)
		languages_add_frames(languages, process, record, &frame, 1,
				     tracer->cuts[trace->outcome], trace);
}

bool trace_begin(struct tracer *tracer, const struct thread *thread, const struct record *record,
		 struct trace *trace, struct user_stack *stack)
{
	const struct sample *sample = &record->sample;
	struct process *process = thread->process;
	struct file_offset leaf =
		resolve_address(&tracer->resolver, process, record, sample->mode, sample->ip);
	struct cursor chain = sample->chain;

	trace->frames.len = 0;
	trace->outcome = trace->leaf = 0;
	trace->has_cut_frame = false;
	trace->time = record->time;
	vec_add(&trace->frames,
		leaf.file ? leaf : (struct file_offset){ tracer->resolver.unknown, DB_NO_ADDRESS });
	trace->has_jit = process->jit;
	if (sample->stack == STACK_NOT_KEPT)
		return false;
	/* A precise sample of user code may have been delivered inside the kernel. */
	add_chain(tracer, process, record, MODE_KERNEL,
		  take_context(&chain, (uint64_t)PERF_CONTEXT_KERNEL),
		  sample->mode == MODE_USER ? 0 : SIZE_MAX, trace);
	chain = take_context(&chain, (uint64_t)PERF_CONTEXT_USER);
	trace->outcome = DB_STACKS_KERNEL_ONLY;
	if (sample->stack != STACK_COPIED) {
		bool is_shed = sample->stack == STACK_SHED;

		if (add_chain(tracer, process, record, MODE_USER, chain, is_shed ? 1 : SIZE_MAX,
			      trace))
			trace->outcome = is_shed ? DB_CUT_OVERLOAD : DB_CUT_FRAME_POINTERS;
		if (trace->outcome == DB_CUT_OVERLOAD)
			add_language_to_shed(
				tracer, process, record,
				sample->mode == MODE_USER ? sample->ip : cursor_u64(&chain), trace);
		trace->has_jit = process->jit;
		return false;
	}
	if (!user_stack_of(sample, stack)) {
		trace->outcome = sample->mode == MODE_USER ? DB_CUT_NO_RULE : trace->outcome;
		return false;
	}
	stack->chain = chain;
	return sample->mode == MODE_USER || !has_left_its_program(thread, stack);
}

void trace_copy(struct trace *to, const struct trace *from)
{
	__auto_type frames = to->frames;

	vec_reserve(&frames, from->frames.len);
	frames.len = from->frames.len;
	memcpy(frames.at, from->frames.at, frames.len * sizeof(*frames.at));
	*to = *from;
	to->frames = frames;
}

struct unwound unwind_in(struct unwinder *unwinder, const struct process *process, int64_t time,
			 const struct user_stack *stack)
{
	const struct code_map map = { &(struct space_at_time){ &process->space, time,
							       stack->is_walked ? NULL
										: process->dump },
				      find_code };
	enum stack_end end = unwind(&map, stack, &unwinder->rules, &unwinder->frames);

	return (struct unwound){ end, unwinder->frames.depth, unwinder->frames.at };
}

/* Adds the frames that the unwinder found to the trace. Returns the file of the last one, or NULL.
 */
static struct mapped_file *add_unwound(struct tracer *tracer, struct process *process,
				       const struct record *record, const struct unwound *unwound,
				       struct trace *trace)
{
	const struct region *last = NULL;
	struct mapped_file *file = NULL;

	for (size_t i = 0; i < unwound->depth; i++) {
		const struct stack_frame *frame = &unwound->frames[i];

		if (frame->region != last) {
			last = frame->region;
			file = resolve_region(&tracer->resolver, process, record,
					      (struct region *)last);
		}
		/* The trace has the sampled address already, unless that is the kernel's. */
		if (i || record->sample.mode != MODE_USER)
			vec_add(&trace->frames, { file, frame->offset });
	}
	return file;
}

/* Whether the process's jitdump may have got the rules that this stack lacked. */
static bool is_dump_due(const struct process *process, const struct record *record,
			const struct unwound *unwound)
{
	const struct mapped_file *dump = process->dump;
	bool lacked_rule = false;

	if (!dump->table_is_known || process->snapshot_refs ||
	    record->time <= dump->sampled_at + backoff(dump->attempts) ||
	    (dump->attempts >= DUMP_READINGS && !(dump->table && dump->table->row_count)))
		return false;
	for (size_t i = 0; i < unwound->depth; i++) {
		const struct region *region = unwound->frames[i].region;

		lacked_rule |=
			mapped_file_is_jit(region->file) &&
			(unwound->frames[i].record != NO_RECORD || unwound->end != STACK_WHOLE);
	}
	return lacked_rule;
}

/* Returns the file whose table the stack must wait for, after asking for it; or NULL. */
static struct mapped_file *find_awaited(struct tracer *tracer, struct process *process,
					const struct record *record, const struct user_stack *stack,
					const struct unwound *unwound, struct mapped_file *last)
{
	bool has_dump = process->dump && !stack->is_walked;

	if (has_dump && is_dump_due(process, record, unwound)) {
		process_renew_dump(process);
		return resolve_dump(&tracer->resolver, process, record);
	}
	if (last && !mapped_file_is_jit(last)) /* it may just have been renewed */
		return unwound->end == STACK_PENDING || !last->table_is_known ? last : NULL;
	return has_dump && unwound->end == STACK_PENDING
		       ? resolve_dump(&tracer->resolver, process, record)
		       : NULL;
}

bool trace_unwind(struct tracer *tracer, struct process *process, const struct record *record,
		  const struct user_stack *stack, const struct unwound *ahead,
		  enum if_pending if_pending, struct trace *trace)
{
	static const enum db_counter outcomes[] = {
		[STACK_WHOLE] = DB_STACKS_WHOLE,  [STACK_BEYOND_COPY] = DB_CUT_COPY,
		[STACK_NO_RULE] = DB_CUT_NO_RULE, [STACK_BAD_FRAME] = DB_CUT_BAD_FRAME,
		[STACK_TOO_DEEP] = DB_CUT_COPY,	  [STACK_PENDING] = DB_CUT_OVERLOAD,
	};
	size_t known = trace->frames.len;
	struct languages *languages = tracer->resolver.config->languages;
	struct mapped_file *awaited;
	struct unwound unwound;

	/* The unwinder stops at a file whose table it does not have. Ask for the table, and start
	 * again if it is ready, or if the file has turned out to be JIT code. */
	do {
		unwound = ahead ? *TAKE(ahead)
				: unwind_in(&tracer->unwinder, process, record->time, stack);
		trace->frames.len = known;
		awaited = find_awaited(tracer, process, record, stack, &unwound,
				       add_unwound(tracer, process, record, &unwound, trace));
	} while (awaited ? trace_is_ready(tracer, awaited) : unwound.end == STACK_PENDING);
	enum stack_end end = awaited ? STACK_PENDING : unwound.end;

	if (awaited) {
		tracer->awaited = awaited;
		awaited->is_overdue |= if_pending == TRACE_GIVES_UP;
		if (if_pending == TRACE_WAITS && !awaited->is_overdue) {
			trace->frames.len = known;
			return false;
		}
	}
	trace->outcome = outcomes[end];
	trace->has_jit |= process->jit != NULL;
	if (languages && record->sample.language.len)
		languages_add_frames(languages, process, record, unwound.frames, unwound.depth,
				     tracer->cuts[trace->outcome], trace);
	return true;
}

void trace_look_ahead(struct tracer *tracer, struct process *process, const struct record *record,
		      const struct user_stack *stack)
{
	const struct stack_copy *copy = &stack->copy;
	struct span {
		uint64_t start, size;
	} unseen[8];
	size_t count = 0;
	uint64_t word;

	/* If there are more unseen files than fit, later rounds find the rest. */
	address_space_each(region, &process->space) {
		if (count == ARRAY_LEN(unseen))
			break;
		if (!region->file->sampled_at && region->file->kind == DB_IMAGE_ELF)
			unseen[count++] =
				(struct span){ region->start, region->end - region->start };
	}
	uint64_t lowest = UINT64_MAX;
	uint64_t highest = 0;

	for (size_t i = 0; i < count; i++) {
		lowest = MIN(lowest, unseen[i].start);
		highest = MAX(highest, unseen[i].start + unseen[i].size);
	}
	for (uint64_t at = copy->start; count && stack_read(copy, at, &word);
	     at += copy->machine->word) {
		for (size_t i = 0; word - lowest < highest - lowest && i < count; i++) {
			if (word - unseen[i].start >= unseen[i].size)
				continue;
			resolve_address(&tracer->resolver, process, record, MODE_USER, word);
			unseen[i] = unseen[--count];
		}
	}
}

void trace_count(const struct tracer *tracer, const struct trace *trace, const struct due *due)
{
	const struct file_offset *frames = trace->frames.at;
	const struct file_offset *leaf = &frames[trace->leaf];
	uint32_t caller = 0;

	if (tracer->cuts[trace->outcome] && !trace->has_cut_frame)
		caller = aggregator_frame(due->slice, 0, tracer->cuts[trace->outcome],
					  DB_NO_ADDRESS);
	for (size_t i = trace->frames.len; i-- > !trace->leaf;)
		caller = aggregator_frame(due->slice, caller, frames[i].file, frames[i].offset);
	const struct raw_row row = {
		.at = { leaf->offset, aggregator_file(due->slice, leaf->file), caller },
		.samples = due->samples,
		.weight = due->weight,
	};

	aggregator_count(due->slice, due->context, due->event, &row,
			 trace->has_jit ? trace->time : 0);
	if (due->sample) {
		struct db_sample *sample = &due->slice->batch.samples.at[due->sample - 1];

		sample->image = row.at.file;
		sample->address = leaf->offset;
		sample->caller = caller;
		sample->context = due->context.index;
	}
	if (trace->outcome && due->counts_in_stack_stats)
		due->slice->batch.tables.slices.at->counters[trace->outcome] += due->samples;
}
