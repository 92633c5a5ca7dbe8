/* Where and when a recording was made, as far as that can be told. */
#pragma once

#include "events/perfdata/recording.h"

struct origin {
	bool may_be_here;    /* nothing in the recording names another machine */
	bool is_here;	     /* the recording has this machine's name and kernel release */
	int64_t wall_offset; /* from the recording's clock to the wall clock; a guess errs late */
	bool is_guessed;
};

struct origin origin_of(const struct perf_recording *recording);
