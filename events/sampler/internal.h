/* The inside of a sampler, for the files of this directory. */
#pragma once

#include "events/sampler/offcpu.h"
#include "events/sampler/rings.h"
#include "libbase/os/cpus.h"

struct descriptor {
	int fd;
	size_t stream;
	enum ring_role role;
	bool stands_still; /* between its last two readings */
	uint64_t time_enabled, time_running;
};

struct stream_losses {
	uint64_t counted; /* by the descriptors, which know of losses that no record has told yet */
	uint64_t lost, skipped; /* reported so far */
	uint64_t time;		/* that a timer has counted */
	uint64_t explained;	/* the part of that time whose samples were lost or skipped */
};

struct sampler {
	struct sampler_config config; /* its threads are valid only while it is being opened */
	VEC(struct stream) streams;
	VEC(struct stream_losses) losses; /* one for each stream */
	VEC(struct descriptor) descriptors;
	VEC(int) escorts; /* events that others need beside them */
	struct merge merge;
	struct cpu_list cpus;
	int epoll;
	int bursty;	    /* the same without the steady rings: those of timers with stacks */
	int64_t steady_for; /* until one of those may be half full; 0 if there is none */
	struct ring_budget budget;
	unsigned precision[MAX_EVENTS];
	uint64_t enabled[MAX_EVENTS], running[MAX_EVENTS]; /* reported so far */
	unsigned divisor;
	int64_t drained_until;
	struct offcpu_filter *offcpu_filter;
	size_t off_cpu; /* its position among the events, or their count */

	bool is_running, is_shedding, is_throttled;
	bool is_flowing; /* a ring of stacks had much at the last reading */
	int64_t shed_until, shed_for;
};
