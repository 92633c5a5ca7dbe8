/* Explains why the throttle has begun to cut sampling back. */
#pragma once

#include "daemon/collect/throttle.h"
#include "daemon/config/options.h"
#include "libdb/format/tables.h"

struct limit_reached {
	int64_t time;	       /* on the wall clock; 0 for never */
	enum db_counter cause; /* under which slices count the time at the limit */
	char reason[320];      /* which limit it was, and what used it */
};

struct limit_reached limit_explain(const struct throttle *throttle, const struct settings *settings,
				   size_t cpus);
