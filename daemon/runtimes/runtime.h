/* One interpreter's binary: how to walk its frames, or why they cannot be walked. */
#pragma once

#include "events/bpf/walker/shared.h"
#include "libimage/interpreter.h"

struct runtime {
	struct runtime_table table;
	struct loop_range loops[MAX_LOOPS];
	bool loop_is_unknown; /* it is the one of `loops` to which each sample points */
	char version[48];
	char problem[128]; /* empty if its frames can be walked */
};

void runtime_describe(const struct interpreter *found, struct runtime *out);
