#include "daemon/collect/strip_frames.h"

#include <fnmatch.h>
#include <linux/perf_event.h>

#define WORD sizeof(uint64_t)

enum role {
	FOREIGN,
	REPORTS, /* reports an event, and is called from where the event happened */
	TRAPS,	 /* the debug exception: all that it has called is the profiler's too */
};

static enum role role_of(const char *name)
{
	static const struct {
		const char *glob;
		enum role role;
	} roles[] = {
		{ "perf_trace_*", REPORTS },
		{ "do_perf_trace_*", REPORTS },
		{ "__traceiter_*", REPORTS },
		{ "__do_trace_*", REPORTS },
		{ "perf_syscall_e*", REPORTS },
		{ "perf_tp_event", REPORTS },
		{ "perf_swevent_*", REPORTS },
		{ "__*perf_sw_event", REPORTS },
		{ "__perf_event_overflow", REPORTS },
		{ "perf_event_output*", REPORTS },
		{ "perf_prepare_sample", REPORTS },
		{ "perf_callchain*", REPORTS },
		{ "perf_bp_event", TRAPS },
		{ "debug", TRAPS },
		{ "do_debug", TRAPS },
		{ "exc_debug*", TRAPS },
		{ "*_exc_debug", TRAPS },
		{ "do_debug_exception", TRAPS },
		{ "el?_dbg", TRAPS },
		{ "el?_watchpt", TRAPS },
		{ "el?_breakpt", TRAPS },
	};

	for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
		if ((*roles[i].glob == *name || *roles[i].glob == '*') &&
		    fnmatch(roles[i].glob, name, 0) == 0)
			return roles[i].role;
	}
	return FOREIGN;
}

bool is_profiler_frame(const char *name)
{
	return role_of(name) != FOREIGN;
}

static uint64_t word_at(struct cursor chain, size_t index)
{
	cursor_take(&chain, index * WORD);
	return cursor_u64(&chain);
}

/* All but the first frame are return addresses. */
static enum role role_at(const struct strip_frames *strip, struct cursor chain, size_t index)
{
	const struct symbol *symbol =
		symtab_find(&strip->functions, word_at(chain, index) - (index > 1));

	return symbol ? role_of(symtab_name(&strip->functions, symbol)) : FOREIGN;
}

/* Returns the position of the first frame that is not the profiler's. The kernel's frames are those
 * from 1 to `end`. */
static size_t first_foreign(const struct strip_frames *strip, enum event_kind kind,
			    const struct sample *sample, size_t end)
{
	size_t first = 1;

	/* A precise counter's interrupt may arrive once the thread has entered the kernel. */
	if (sample->mode == MODE_USER)
		return end;
	/* Time spent on taking a sample of another event counts for the code that caused that
	 * event. */
	for (size_t i = 1; i < end; i++) {
		enum role role = role_at(strip, sample->chain, i);

		if (kind < EVENT_SOFTWARE ? role != FOREIGN
					  : kind == EVENT_BREAKPOINT && role == TRAPS)
			first = i + 1;
		else if (first == 1 && word_at(sample->chain, i) == sample->ip &&
			 word_at(sample->chain, 1) != sample->ip)
			first = i; /* the chain began in the interrupt */
	}
	while (first < end && role_at(strip, sample->chain, first) == REPORTS)
		first++;
	return first;
}

void strip_profiler_frames(struct strip_frames *strip, enum event_kind kind, struct sample *sample)
{
	struct cursor chain = sample->chain;
	size_t words = chain.len / WORD;
	size_t end = 1;

	if (word_at(chain, 0) != (uint64_t)PERF_CONTEXT_KERNEL ||
	    (!strip->functions.symbols.len && sample->mode == MODE_KERNEL &&
	     word_at(chain, 1) == sample->ip))
		return;
	while (end < words && word_at(chain, end) < (uint64_t)PERF_CONTEXT_MAX)
		end++;
	size_t first = first_foreign(strip, kind, sample, end);
	bool has_user = word_at(chain, end) == (uint64_t)PERF_CONTEXT_USER && end + 1 < words;

	if (first == 1 || (first == end && sample->mode != MODE_USER && !has_user))
		return;
	strip->chain.len = 0;
	if (first < end) {
		buf_put(&strip->chain, chain.data, WORD);
		sample->ip = word_at(chain, first);
	} else if (sample->mode != MODE_USER) {
		sample->mode = MODE_USER;
		sample->ip = word_at(chain, end + 1);
	}
	buf_put(&strip->chain, chain.data + first * WORD, chain.len - first * WORD);
	sample->chain = cursor_of(&strip->chain);
}

void strip_frames_release(struct strip_frames *strip)
{
	symtab_release(&strip->functions);
	buf_release(&strip->chain);
}
