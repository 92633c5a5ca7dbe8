/* Has a BPF program take a timer's samples, which saves memory and wake-ups in three ways.
 *
 * The kernel reserves the full size of a stack copy in the ring, however little of it is in use. So
 * the program picks, among several outputs that share one ring, the smallest that holds the stack.
 * If that ring is full, it writes the sample to a second ring, without its stack. And it wakes the
 * reader only when a ring is half full, or a sample falls in a file that may soon be gone. */
#pragma once

#include "events/bpf/programs.h"
#include "events/bpf/timer.h"

struct timer_program;

/* Close `out` whatever the result. `walker` is the maps of a walker, or NULL. */
MUST_USE struct error *timer_program_open(int highest_cpu, const struct bpf_programs *walker,
					  struct timer_program **out);
/* Returns `program`, which must then be closed once more; or NULL if it is NULL or too small. */
struct timer_program *timer_program_share(struct timer_program *program, int highest_cpu);
/* Directs one of a CPU's outputs to `event`, a descriptor of PERF_COUNT_SW_BPF_OUTPUT. */
MUST_USE struct error *timer_program_write_to(struct timer_program *program, int cpu,
					      unsigned output, int event);
MUST_USE struct error *timer_program_attach(struct timer_program *program, int timer);
/* The memory that the program shares with us. */
volatile struct timer_cpu *timer_program_cpu(const struct timer_program *program, uint32_t cpu);
/* Returns a descriptor that is readable from the program's call for the reader until
 * timer_program_clear(). */
int timer_program_fd(const struct timer_program *program);
void timer_program_clear(struct timer_program *program);
void timer_program_close(struct timer_program *program); /* accepts NULL */
