/* Where and when a recording was made, as far as that can be told. */
#pragma once

#include "events/perfdata/recording.h"

struct origin {
	bool may_be_here;    /* nothing in it names another machine */
	bool is_here;	     /* it has this machine's name, and its kernel's release */
	int64_t wall_offset; /* from its clock to the wall clock; if that is a guess, a late one */
	bool is_guessed;
};

struct origin origin_of(const struct perf_recording *recording);
