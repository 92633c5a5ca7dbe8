/* The attributes that came after Linux 4.18, which is the oldest kernel that Everprof runs on. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* The headers of Linux 5.12 and earlier have no name for this flag. */
void features_set_remove_on_exec(struct perf_event_attr *attr, bool value);
/* Clears the attributes that this kernel does not know. Each is probed once, by itself, so that an
 * event that is refused for another reason loses none of them. */
void features_trim(struct perf_event_attr *attr);
