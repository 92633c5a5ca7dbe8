/* Live sampling: for each online CPU, one or two rings for each event, and one for mapping records.
 * Use from one thread. */
#pragma once

#include "events/event.h"
#include "events/sampler/merge.h"

#define MAX_EVENTS 8

/* What becomes of a timer's samples of the idle task. */
enum idle_task {
	IDLE_EXCLUDED,
	IDLE_SAMPLED, /* with the kernel's call chain, which shows whether it served an interrupt */
	IDLE_ELSEWHERE, /* it does not run in the watched cgroup */
};

struct sampler_config {
	struct event events[MAX_EVENTS]; /* each with its rate */
	size_t event_count;
	bool call_chains;
	size_t stack_copy;  /* bytes of each sample's user stack; 0 for none */
	size_t ring_memory; /* for the rings of stacks together */
	bool user_only;
	enum idle_task idle_task;
	bool data_addresses; /* with the events that have them, and their source and latency */
	bool data_mappings;
	bool registers; /* of user code, even without a copy of its stack */
	int cgroup;	/* a directory's descriptor, or -1 */
	/* Whole CPUs are sampled; or `by_thread`, these threads and their later children.
	 * Breakpoints always follow the threads, if there are any. */
	bool by_thread;
	const uint32_t *threads;
	size_t thread_count;
	bool start_at_exec; /* of those threads, instead of at sampler_start() */
};

struct sampler_losses {
	uint64_t samples[MAX_EVENTS];	/* found their ring full */
	uint64_t throttled[MAX_EVENTS]; /* times that the kernel paused the event */
	uint64_t skipped[MAX_EVENTS];	/* due, but not taken although their ring had room */
	uint64_t mapping_records;
	/* The time for which a hardware event should have had a counter, and had one. */
	uint64_t enabled[MAX_EVENTS], running[MAX_EVENTS];
};

struct sampler;

/* Mapping records flow from here on; samples wait for sampler_start(). */
MUST_USE struct error *sampler_open(const struct sampler_config *config, struct texts *notes,
				    struct sampler **out);
void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
/* From now on takes no stacks, or takes them again; and samples at the rate over `divisor`. By
 * itself, it gives up stacks for a while when their rings overflow. */
void sampler_throttle(struct sampler *sampler, bool no_stacks, unsigned divisor);
bool sampler_is_shedding(const struct sampler *sampler);
/* Drops the mapping records before `time`, which are known another way. */
void sampler_skip_mappings(struct sampler *sampler, int64_t time);
/* Whether it no longer covers just the online CPUs. The events of a CPU that has been offline stay
 * dead, without a word. To `look` interrupts every CPU; else that goes by the last two calls of
 * sampler_take_losses(). */
bool sampler_is_stale(struct sampler *sampler, bool look);
/* Becomes readable when a ring is half full. It leaves out those that cannot get so far within
 * `pause`, the longest time from the last reading to the next: the kernel counts from its own last
 * signal, so each CPU would wake the reader however recently that had been there. */
int sampler_fd(const struct sampler *sampler, int64_t pause);
/* The longest such pause, if those rings are filling; else 0. */
int64_t sampler_steady_pause(const struct sampler *sampler);
size_t sampler_cpu_count(const struct sampler *sampler);
/* The lowest `precise_ip` that the kernel accepted for an event. */
unsigned sampler_precision(const struct sampler *sampler, size_t event);
void sampler_drain(struct sampler *sampler, int64_t horizon, const struct record_sink *sink);
/* Tells what has been mapped since the last drain or look, without delivering anything. */
enum mapping_news sampler_look_ahead(struct sampler *sampler);
/* From now on, every file is new to that again. */
void sampler_forget_files(struct sampler *sampler);
/* The losses since the last call. */
struct sampler_losses sampler_take_losses(struct sampler *sampler);
void sampler_close(struct sampler *sampler); /* accepts NULL */
