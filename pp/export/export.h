/* Other tools' formats. Each has its needs; those with stacks also have stacks_needs(). */
#pragma once

#include "pp/calls/stacks.h"

typedef struct error *export_writer(struct profile *profile, const struct stack_choice *choice,
				    struct buf *out);

#define PPROF_NEEDS                                                                         \
	(NEED_STACKS | NEED_LINE | NEED_INLINE_NAMES | NEED_APP | NEED_COMM | NEED_CGROUP | \
	 NEED_PID | NEED_TID | NEED_CPU | NEED_HOST)
#define SPEEDSCOPE_NEEDS (NEED_STACKS | NEED_COMM)
#define CALLGRIND_NEEDS (NEED_STACKS | NEED_LINE)
#define LLVM_NEEDS (NEED_ADDRESS | NEED_APP)

export_writer pprof_write, speedscope_write, callgrind_write, llvm_write;
