/* The account of the CPU time that the process spends on copying, compressing and rolling up. That
 * work gets what sampling leaves of --max-cpu, and is slowed down to fit, so it never costs a
 * stack. Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "libbase/util.h"

/* Sets how many cores housekeeping may use on average; 0 for no limit. */
void housekeeping_allow(double cores);
/* Charges the CPU time that the calling thread has used since its last charge. */
void housekeeping_charge(void);
/* Returns the CPU time that was charged so far. */
int64_t housekeeping_cpu(void);
/* Charges, and then sleeps while housekeeping is over its allowance, unless `is_cancelled`. */
void housekeeping_pace(const atomic_bool *is_cancelled);
/* Call it after cancelling, to wake a thread that sleeps. */
void housekeeping_wake(void);
