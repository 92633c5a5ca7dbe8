#include "libdb/summary/kinds.h"

#include "libbase/clock.h"

#define UNMERGED 1

const struct db_summary_shape db_summary_shapes[DB_SUMMARY_KINDS] = {
	{ "apps", { DB_BY_APP, false }, { 0, 0, 5 * MINUTE, HOUR, 6 * HOUR } },
	{ "images", { DB_BY_IMAGE, false }, { 0, MINUTE, 5 * MINUTE, HOUR, 6 * HOUR } },
	{ "functions",
	  { DB_BY_FUNCTION, false },
	  { UNMERGED, MINUTE, 5 * MINUTE, 6 * HOUR, WEEK } },
	{ "addresses", { DB_BY_ADDRESS, false }, { 0, 5 * MINUTE, HOUR, DAY, WEEK } },
	{ "stacks", { DB_BY_FUNCTION, true }, { UNMERGED, 5 * MINUTE, HOUR, DAY, WEEK } },
	{ "stacks by address", { DB_BY_ADDRESS, true }, { 0, HOUR, DAY, DAY, 0 } },
};
