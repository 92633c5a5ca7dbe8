/* Live sampling: for each online CPU, one or two rings for each event, and one for mapping records.
 * Use from one thread. */
#pragma once

#include "events/event.h"
#include "events/sampler/merge.h"
#include "events/sampler/walker.h"

#define MAX_EVENTS 8

/* What becomes of a timer's samples of the idle task. */
enum idle_task {
	IDLE_EXCLUDED,
	IDLE_SAMPLED, /* with the kernel's call chain, which shows whether it served an interrupt */
	IDLE_ELSEWHERE, /* the idle task does not run in the watched cgroup */
};

struct sampler_config {
	struct event events[MAX_EVENTS]; /* each with its rate */
	size_t event_count;
	size_t stack_copy;  /* bytes of each sample's user stack; 0 for none */
	size_t most_stack;  /* with the pieces that the timer's BPF program may add */
	size_t ring_memory; /* the limit for the largest rings of all events and CPUs together */
	bool call_chains;
	bool user_only;
	enum idle_task idle_task;
	bool data_addresses; /* record data address, source and latency where possible */
	bool data_mappings;
	bool registers;	       /* record user registers, even without a stack copy */
	struct walker *walker; /* borrowed, to add language frames; or NULL */
	/* A sampler whose cgroup is gone, or NULL. Its timer's BPF program is used again, which
	 * spares the quarter of a second that the kernel takes to verify one. */
	const struct sampler *forerunner;
	int cgroup; /* a cgroup directory's descriptor, or -1 */
	/* With `by_thread`, `threads` and their later children are sampled; otherwise whole CPUs
	 * are. Breakpoints always follow the threads, if there are any. */
	bool by_thread;
	const uint32_t *threads;
	size_t thread_count;
	bool start_at_exec; /* start when the threads exec, not at sampler_start() */
};

struct sampler_losses {
	uint64_t samples[MAX_EVENTS];	/* lost because their ring was full */
	uint64_t throttled[MAX_EVENTS]; /* times that the kernel paused the event */
	uint64_t skipped[MAX_EVENTS];	/* due, but not taken although their ring had room */
	uint64_t mapping_records;
	/* How long each hardware event should have had a counter, and how long it had one. */
	uint64_t enabled[MAX_EVENTS], running[MAX_EVENTS];
};

struct sampler;

/* Mapping records flow from here on; samples wait for sampler_start(). */
MUST_USE struct error *sampler_open(const struct sampler_config *config, struct texts *notes,
				    struct sampler **out);
void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
/* Turns stacks off or back on, and divides the configured rates by `divisor`. The sampler also
 * sheds stacks by itself for a while when their rings overflow. */
void sampler_throttle(struct sampler *sampler, bool no_stacks, unsigned divisor);
bool sampler_is_shedding(const struct sampler *sampler);
/* Drops the mapping records before `time`, which are known another way. */
void sampler_skip_mappings(struct sampler *sampler, int64_t time);
/* Whether the sampler must be reopened because CPUs went offline or came online. The events of a
 * CPU that has been offline stay dead, and the kernel does not report it. With `look`, it checks
 * now, which interrupts every CPU. Otherwise it relies on the last two calls of
 * sampler_take_losses(). */
bool sampler_is_stale(struct sampler *sampler, bool look);
/* Returns a descriptor that becomes readable when a ring is half full. `pause` is the longest time
 * between two drains, and rings that cannot half fill in that time are left out. The kernel counts
 * from its own last wakeup, so those rings would wake the reader even right after a drain. */
int sampler_fd(const struct sampler *sampler, int64_t pause);
/* Returns the longest `pause` for which sampler_fd() leaves out the steady rings, or 0 if the rings
 * of stacks are not filling. */
int64_t sampler_steady_pause(const struct sampler *sampler);
/* Returns the time from which a drain would switch stacks on again after an overload, or 0. */
int64_t sampler_shedding_ends(const struct sampler *sampler);
/* Returns why the first event has no language frames although there is a walker, or NULL. */
const char *sampler_language_problem(const struct sampler *sampler);
size_t sampler_cpu_count(const struct sampler *sampler);
/* Returns the bytes of all rings. */
size_t sampler_memory(const struct sampler *sampler);
/* The lowest `precise_ip` that the kernel accepted for an event. */
unsigned sampler_precision(const struct sampler *sampler, size_t event);
void sampler_drain(struct sampler *sampler, int64_t horizon, const struct record_sink *sink);
/* Whether sampler_fd() can become readable at a sample in a new file, so that nobody need look
 * ahead.
 */
bool sampler_sees_new_files(const struct sampler *sampler);
void sampler_wake_for_new_files(struct sampler *sampler, bool wakes);
/* Returns when the last such sample was taken, or 0. */
int64_t sampler_new_file_at(const struct sampler *sampler);
/* Tells what has been mapped since the last drain or look, without delivering anything. */
enum mapping_news sampler_look_ahead(struct sampler *sampler);
/* Makes sampler_look_ahead() treat every file as new again. */
void sampler_forget_files(struct sampler *sampler);
/* Returns the losses since the last call. */
struct sampler_losses sampler_take_losses(struct sampler *sampler);
void sampler_close(struct sampler *sampler); /* accepts NULL */
