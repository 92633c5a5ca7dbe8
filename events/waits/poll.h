/* One look at every watched thread, through a BPF iterator over tasks. Nothing is attached to the
 * scheduler, so the cost does not depend on how often threads switch. Use from one thread. */
#pragma once

#include "events/bpf/programs.h"
#include "events/bpf/waits.h"
#include "libbase/cursor.h"

struct polled_thread {
	uint32_t tid;
	uint64_t cgroup; /* where it was last seen. If it has left, it is not looked at */
};

struct polled_threads {
	struct polled_thread *at;
	size_t len, cap;
};

struct poll_program;

/* `cgroup` is the directory whose processes are watched, or NULL for all; it is copied. `walker` is
 * the maps of a walker, or NULL. */
MUST_USE struct error *poll_program_open(const char *cgroup, const struct bpf_programs *walker,
					 struct poll_program **out);
/* The settings of the next poll, and the counts of the last. Any thread may read `reading`. */
NOT_NULL struct poll_area *poll_program_area(const struct poll_program *program);
/* Whether it can poll single threads. */
bool poll_program_can_choose(const struct poll_program *program);
/* Polls the `chosen` threads, or if that is NULL, all. Gives `take` the sightings, some at a time,
 * until it returns false. It may block for as long as a process's memory cannot be read. */
void poll_program_run(struct poll_program *program, const struct polled_threads *chosen,
		      bool (*take)(void *context, struct cursor bytes), void *context);
void poll_program_close(struct poll_program *program); /* accepts NULL */
