/* Chooses the base event to divide an event's count by, such as cycles for instructions. */
#pragma once

#include "libbase/text/text.h"

struct rated {
	const char *name;
	bool is_time; /* its counts are nanoseconds */
};

struct ratio {
	size_t base; /* the position of the base event */
	double factor;
	bool is_share;
	const char *title;   /* of a column */
	const char *meaning; /* printed after a value */
};

/* Returns false if no other event is a suitable base. */
bool ratio_choose(const struct rated *events, size_t count, size_t which, struct ratio *out);
/* Returns a negative number if the base count is zero. */
double ratio_of(const struct ratio *ratio, double count, double base);
struct shown show_ratio(const struct ratio *ratio, double value);
