/* A simulated kernel for everprofd. The linker's --wrap puts it in the place of perf_event_open(),
 * the clocks and a few files of /proc and /sys. All that lies above those is the real daemon: the
 * sampler and its rings, the collector, the workers and the writer.
 *
 * A test says what the machine does, through tests/support/simulator.py. Time passes only on its
 * word, and only while every thread of the daemon waits, so a script always gives the same result.
 * See doc/testing.md. */
#pragma once

#include "libbase/cursor.h"

/* Declares the linker's two names for a function: the simulator's version, and the original. */
#define WRAPS(name) __typeof__(name) __wrap_##name, __real_##name

/* clock.c */

int64_t simulated_now(void); /* on the monotonic clock */
/* Wakes the threads whose time is up. */
void simulated_advance(int64_t nanoseconds);
/* Returns the time until a thread's wait next times out, or INT64_MAX if none will. */
int64_t simulated_until_timeout(void);
void simulated_step_wall_clock(int64_t nanoseconds);
/* Returns once every other thread waits for a condition or has ended. */
void simulated_settle(void);

/* perf.c */

/* What a CPU is executing. */
struct activity {
	uint64_t cpu, pid, tid, cgroup;
	uint64_t mode; /* PERF_RECORD_MISC_USER or _KERNEL */
	uint64_t ip, data_address;
	uint64_t abi;
	struct cursor chain, registers, stack;
};

/* Identifies one of the simulator's kinds of event. */
struct event_id {
	uint64_t type, config;
};

/* Returns how much more of an event must be counted before a sample is due, or INT64_MAX if the
 * event is not sampled. */
int64_t perf_until_sample(struct event_id id, uint64_t cpu);
/* Counts an amount, and writes a sample where one or more have become due. */
void perf_count(struct event_id id, int64_t amount, const struct activity *activity);
/* Reports a mapping, a name, a fork, an exit or a cgroup to the events that ask for it. */
void perf_report(uint64_t type, uint64_t misc, struct cursor body, const struct activity *activity);
/* Returns true if a ring has passed its watermark since the last call. */
bool perf_take_wakeup(void);
/* As in the kernel, a ring's wakeup ends one poll() only. */
void perf_clear_readiness(void);

/* procfs.c */

/* Adds busy or idle time to /proc/stat. */
void procfs_account(int64_t nanoseconds, bool is_busy);
/* Adds to the daemon's CPU time, as getrusage() reports it. */
void procfs_charge_daemon(int64_t nanoseconds);
