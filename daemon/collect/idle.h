/* Tells a sample in which the idle task served an interrupt from one in which it only waited. */
#pragma once

#include "events/record/record.h"
#include "libbase/symtab.h"

/* Whether this kernel function enters an interrupt handler or runs softirqs. */
bool idle_is_interrupt_entry(const char *name);
/* `entries` holds the functions that idle_is_interrupt_entry() accepts, at their addresses. */
bool idle_sample_is_work(const struct symtab *entries, const struct sample *sample);
