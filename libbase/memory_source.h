/* Bits of a sample's data source that not all kernels' headers have. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define SNOOPX_PEER (UINT64_C(2) << PERF_MEM_SNOOPX_SHIFT)
#define HOPS(source) ((source) >> 43 & 7)
#define HOPS_WITHIN_NODE 1
