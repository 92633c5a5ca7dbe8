/* The layout of HotSpot, from the tables that libjvm exports for debuggers. Its constructors fill
 * those in, so they are read from a running process, which is not trusted. */
#pragma once

#include "events/bpf/walker/shared.h"
#include "libbase/util.h"

/* Returns false unless it has read all. */
typedef bool memory_fn(void *context, uint64_t address, void *to, size_t size);

/* On entry, the roots are gHotSpotVMStructs and gHotSpotVMTypes. Returns NULL if the process has
 * gone or is still starting. Otherwise returns why its frames cannot be walked, or an empty string.
 */
const char *hotspot_learn(memory_fn *read, void *context, uint64_t bias,
			  struct runtime_table *table);
