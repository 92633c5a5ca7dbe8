/* Exports a profile in other tools' formats. Each format needs a query with its *_KEYS. Formats
 * with BY_STACK also need stacks_needs(). */
#pragma once

#include "pp/calls/stacks.h"
#include "pp/symbolize/symbolizer.h"

typedef struct error *export_writer(const struct profile *profile,
				    const struct stack_choice *choice, struct buf *out);

#define PPROF_KEYS \
	(BY_STACK | BY_LINE | BY_APP | BY_COMM | BY_TITLE | BY_CGROUP | BY_PID | BY_TID | BY_CPU | BY_HOST)
#define SPEEDSCOPE_KEYS (BY_STACK | BY_COMM)
#define CALLGRIND_KEYS (BY_STACK | BY_LINE)
#define LLVM_KEYS (BY_ADDRESS | BY_APP)

export_writer pprof_write, speedscope_write, callgrind_write;
MUST_USE struct error *llvm_write(const struct profile *profile, struct symbolizer *symbolizer,
				  const struct stack_choice *choice, struct buf *out);
