/* Turns the stretches of code that ran between branches into counts of instructions and of
 * fall-throughs. */
#pragma once

#include "libimage/worker.h"
#include "pp/export/counts.h"

/* Fills the heat's spots and `fallen`, given its `functions` and `taken`, of which it keeps the
 * jumps and calls. Each stretch ran from `from` up to and including `to`; they are in order of
 * `to`. The image must be open. */
MUST_USE struct error *flow_trace(struct worker *worker, const struct heat_edges *stretches,
				  struct heat *heat);
