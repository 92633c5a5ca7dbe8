/* The inside of a sampler, for the files of this directory. */
#pragma once

#include "events/sampler/offcpu.h"
#include "events/sampler/rings.h"
#include "events/sampler/timer.h"
#include "libbase/os/cpus.h"

struct descriptor {
	int fd;
	size_t stream;
	enum ring_role role;
	bool stands_still; /* time_enabled was the same at the last two reads */
	uint64_t time_enabled, time_running;
};

struct stream_losses {
	uint64_t counted; /* losses read from descriptors, even if no record reported them yet */
	uint64_t lost, skipped; /* reported so far */
	uint64_t time;		/* the time that a timer has counted */
	uint64_t explained;	/* the part of that time whose samples were lost or skipped */
	double due;		/* the periods in that time, for a timer that has the BPF program */
	uint64_t missed;	/* how many of those were reported as skipped */
};

struct sampler {
	struct sampler_config config; /* its threads and forerunner are valid only while it opens */
	VEC(struct stream) streams;
	VEC(struct stream_losses) losses; /* one for each stream */
	VEC(struct descriptor) descriptors;
	VEC(int) escorts; /* helper events that need no attention once they are open */
	struct merge merge;
	struct cpu_list cpus;
	int epoll;
	int bursty;	    /* like `epoll`, without the steady rings (timers with stacks) */
	int64_t steady_for; /* the time to half fill a steady ring; 0 if there is none */
	struct ring_budget budget;
	unsigned precision[MAX_EVENTS];
	uint64_t enabled[MAX_EVENTS], running[MAX_EVENTS]; /* reported so far */
	unsigned divisor;
	int64_t drained_until;
	struct offcpu_filter *offcpu_filter;
	struct timer_program *timer_program; /* or NULL */
	char *language_problem;
	size_t off_cpu; /* the index of the off-cpu event; event_count if there is none */

	bool is_running, is_shedding, is_throttled, wakes_for_files;
	bool is_flowing;  /* a ring of stacks was over 1/8 full at the last drain */
	bool is_spilling; /* the timer's program had to drop stacks before the last drain */
	int64_t shed_until, shed_for;
};
