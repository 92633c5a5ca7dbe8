/* The attributes that came after Linux 4.18, which is the oldest kernel that Everprof runs on. */
#pragma once

#include <linux/perf_event.h>

/* Clears those that this kernel does not know. Each is tried once, by itself, so that a refusal for
 * another reason costs none of them. */
void features_trim(struct perf_event_attr *attr);
