/* Exports a profile in other tools' formats. Each format needs a query with its *_KEYS. Formats
 * with BY_STACK also need stacks_needs(). */
#pragma once

#include "pp/calls/stacks.h"
#include "pp/symbolize/symbolizer.h"

typedef struct error *export_writer(const struct profile *profile,
				    const struct stack_choice *choice, struct buf *out);

#define PPROF_KEYS                                                                                 \
	(BY_STACK | BY_LINE | BY_APP | BY_COMM | BY_TITLE | BY_CGROUP | BY_PID | BY_TID | BY_CPU | \
	 BY_HOST)
#define SPEEDSCOPE_KEYS (BY_STACK | BY_COMM)
#define CALLGRIND_KEYS (BY_STACK | BY_LINE)
#define OPTIMISER_KEYS (BY_ADDRESS | BY_APP)

/* These read debug files too. With BY_STACK, the query must be for the branch records alone. */
typedef struct error *optimiser_writer(const struct profile *profile, struct symbolizer *symbolizer,
				       struct buf *out);

export_writer pprof_write, speedscope_write, callgrind_write;
optimiser_writer llvm_write, bolt_write;
