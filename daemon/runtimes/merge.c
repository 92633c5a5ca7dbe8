#include "daemon/runtimes/merge.h"

/* A loop this small only calls a function for each instruction, which is then a part of it. */
#define SMALL_LOOP 4096
#define LARGEST_LOOP_FRAME 4096
#define NONE SIZE_MAX
#define FARTHEST_MATCH 256 /* native frames */

static const struct loop_range *loop_at(const struct merge_input *in, size_t at)
{
	const struct runtime *runtime = in->runtime;
	uint64_t address = in->natives[at].address - in->head->bias;
	uint64_t known = in->head->in_loop - in->head->bias;

	for (const struct loop_range *loop = runtime->loops;
	     loop < runtime->loops + MAX_LOOPS && loop->size; loop++) {
		if (address - loop->start < loop->size)
			return !runtime->loop_is_unknown || known - loop->start < loop->size ? loop
											     : NULL;
	}
	return NULL;
}

/* Whether the frame is what the interpreter's own compiler made of a function. PHP's compiled
 * patterns are generated code too, but only OPcache's code is shared. */
static bool is_compiled(const struct merge_input *in, size_t at)
{
	enum language language = in->runtime->table.language;
	const struct native_frame *frame = &in->natives[at];

	return frame->is_jit && (language == LANGUAGE_RUBY || language == LANGUAGE_JAVA ||
				 (language == LANGUAGE_PHP && frame->is_shared));
}

/* Whether the frame is the outermost of those that execute one run. */
static bool is_anchor(const struct merge_input *in, size_t at)
{
	return loop_at(in, at) ||
	       (is_compiled(in, at) &&
		(at + 1 == in->depth || !(is_compiled(in, at + 1) || loop_at(in, at + 1))));
}

static size_t next_anchor(const struct merge_input *in, size_t from)
{
	while (from < in->depth && !is_anchor(in, from))
		from++;
	return from < in->depth ? from : NONE;
}

/* Returns the frame whose part of the stack holds a run's marker. */
static size_t frame_with_marker(const struct merge_input *in, size_t from, uint32_t marker)
{
	for (size_t at = from; at < in->depth && in->natives[at].height <= marker; at++) {
		uint32_t end = at + 1 < in->depth ? in->natives[at + 1].height : UINT32_MAX;

		if (end == UINT32_MAX ? loop_at(in, at) &&
						marker - in->natives[at].height < LARGEST_LOOP_FRAME
				      : marker < end)
			return at;
	}
	return NONE;
}

/* A caller's address is one less than its return address. */
static bool has_run_of(const struct merge_input *in, size_t at, uint32_t run)
{
	return run == run_of_address(in->natives[at].address + (at > 0));
}

/* If a sampled C function has no frame pointer of its own, the walker took it for its caller. */
static size_t frame_with_address(const struct merge_input *in, size_t from, uint32_t run)
{
	size_t end = MIN(in->depth, from + FARTHEST_MATCH);
	size_t at = from;

	while (at < end && !has_run_of(in, at, run))
		at++;
	while (at < end && !in->natives[at].is_jit && in->natives[at].record == NO_RECORD)
		at++;
	return at < end ? at : NONE;
}

static size_t place_of_run(const struct merge_input *in, size_t from, uint32_t run)
{
	enum language language = in->runtime->table.language;

	if (language == LANGUAGE_JAVASCRIPT)
		return frame_with_address(in, from, run);
	/* The unwinder gives one frame for each run of Java. */
	return run == RUN_ENDS || language == LANGUAGE_JAVA ? next_anchor(in, from)
							    : frame_with_marker(in, from, run);
}

static bool bears_out_guess(const struct merge_input *in)
{
	/* As above, the sampled address may stand for its caller's. */
	bool is_sampled = in->depth && has_run_of(in, 0, in->head->guessed_run);

	for (size_t at = 0; at < in->depth; at++) {
		if (in->natives[at].record == in->head->guessed_height &&
		    (is_sampled || has_run_of(in, at, in->head->guessed_run)))
			return true;
	}
	return false;
}

/* Whether what the loop in this frame has called only executes one instruction for it. Half of
 * PHP's instructions are such functions. */
static bool calls_instruction(const struct merge_input *in, size_t at, bool is_innermost)
{
	const struct runtime *runtime = in->runtime;

	if (!at || !loop_at(in, at) || in->natives[at - 1].region != in->natives[at].region)
		return false;
	if (runtime->table.language == LANGUAGE_PHP && is_innermost && !in->head->is_in_built_in)
		return true;
	return !runtime->loop_is_unknown && runtime->loops->size < SMALL_LOOP;
}

static void mark_loop(const struct merge_input *in, size_t at, bool is_innermost)
{
	in->natives[at].is_loop = true;
	if (calls_instruction(in, at, is_innermost))
		in->natives[--at].is_loop = true;
	while (at && is_compiled(in, at - 1))
		in->natives[--at].is_loop = true;
}

/* Without markers, the runs are matched with the loops by counting. Returns how many of the
 * innermost loops have no run, because they are only starting or have no frames of their own. */
static size_t spare_loops(const struct merge_input *in)
{
	size_t loops = 0;
	size_t runs = 0;

	for (size_t i = 0; i < in->count; i++)
		runs += in->frames[i].run != RUN_GOES_ON;
	for (size_t at = 0; at < in->depth; at++)
		loops += is_anchor(in, at);
	if (!in->is_whole || in->head->is_cut || loops <= runs)
		return 0;
	/* A greenlet has the native frames of its creator, but not the Python ones. */
	if (in->runtime->table.language == LANGUAGE_PYTHON)
		return loops == runs + 1 && is_anchor(in, 0);
	return loops - runs;
}

bool merge_stacks(const struct merge_input *in)
{
	bool has_markers = false;
	size_t placed = 0;
	size_t last = NONE;
	size_t from = 0;

	if (in->head->guessed_run && !bears_out_guess(in))
		return false;
	for (size_t i = 0; i < in->count; i++)
		has_markers |= in->frames[i].run > RUN_ENDS;
	for (size_t spare = has_markers ? 0 : spare_loops(in); spare; spare--)
		from = next_anchor(in, from) + 1;
	for (size_t i = 0; i < in->count; i++) {
		uint32_t run = in->frames[i].run;

		if (run == RUN_GOES_ON)
			continue;
		size_t at = place_of_run(in, from, run);

		if (at == NONE) /* its frames go with the next run that has a place */
			continue;
		mark_loop(in, at, !placed);
		in->natives[at].frames = (uint32_t)(i + 1 - placed);
		placed = i + 1;
		last = at;
		from = at + 1;
	}
	/* No native frame is missing, so the rest was called from elsewhere, as in a fiber. */
	if (in->is_whole && last != NONE)
		in->natives[last].frames += (uint32_t)(in->count - placed);
	return true;
}
