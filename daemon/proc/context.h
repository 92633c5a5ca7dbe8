/* References to contexts of the open slice, which threads and processes keep between samples. */
#pragma once

#include "libbase/util.h"

/* Valid only in the slice that it came from. */
struct context_handle {
	uint32_t index;
	uint8_t shed; /* 0, DB_SHED_PIDS or DB_SHED_CONTEXTS */
};

/* The contexts from `first` on, in the slice with that serial. All zeroes is none. */
struct context_mark {
	uint64_t serial;
	uint32_t first;
};
