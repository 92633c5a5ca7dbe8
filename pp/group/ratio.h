/* Which other event gives an event's count its meaning, as cycles do for instructions. */
#pragma once

#include "libbase/text/text.h"

struct rated {
	const char *name;
	bool is_time; /* its counts are nanoseconds */
};

struct ratio {
	size_t base; /* the other's position */
	double factor;
	bool is_share;
	const char *title;   /* of a column */
	const char *meaning; /* after a value */
};

/* Gives false if no other event suits. */
bool ratio_choose(const struct rated *events, size_t count, size_t which, struct ratio *out);
/* Negative if there is none of the base. */
double ratio_of(const struct ratio *ratio, double count, double base);
struct shown show_ratio(const struct ratio *ratio, double value);
