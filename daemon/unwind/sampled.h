/* A sample's registers and stack copy, as the unwinder takes them. */
#pragma once

#include "daemon/unwind/unwinder.h"
#include "events/record/record.h"

/* Leaves `out->chain` alone. Returns false if the thread has no user registers, or if their
 * architecture cannot be unwound. */
bool user_stack_of(const struct sample *sample, struct user_stack *out);
/* Whether the thread may be in a system call. Returns false if it certainly entered the kernel by a
 * fault or an interrupt. */
bool user_stack_may_be_in_call(const struct user_stack *stack);
