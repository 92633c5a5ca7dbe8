/* A sample's registers and stack copy, as the unwinder takes them. */
#pragma once

#include "daemon/unwind/unwinder.h"
#include "events/record/record.h"

/* Leaves `out->chain` alone. Gives false if the thread has no user part, or one of a kind that
 * cannot be unwound. */
bool user_stack_of(const struct sample *sample, struct user_stack *out);
/* False if the thread surely entered the kernel by a fault or an interrupt. */
bool user_stack_may_be_in_call(const struct user_stack *stack);
