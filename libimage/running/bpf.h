/* The BPF programs that the running kernel has compiled. */
#pragma once

#include "libbase/util.h"

struct bpf_function {
	uint64_t start, size;
	int64_t loaded_at; /* monotonic */
	char name[64];	   /* as in /proc/kallsyms, but a long one is cut short */
};

/* Visits nothing unless this process has CAP_SYS_ADMIN and may see kernel addresses. */
void bpf_each_function(void (*visit)(void *context, const struct bpf_function *function),
		       void *context);
