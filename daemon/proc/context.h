/* References to contexts of the open slice, which threads and processes keep between samples. */
#pragma once

#include "libbase/util.h"

/* Valid in the slice that gave it. */
struct context_handle {
	uint32_t index;
	uint8_t shed; /* 0, DB_SHED_PIDS or DB_SHED_CONTEXTS */
};

/* The contexts from `first` on, in the slice with that serial. All zeroes is none. */
struct context_mark {
	uint64_t serial;
	uint32_t first;
};
