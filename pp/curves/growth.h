/* Finds where a service's memory grew steadily. A jump is not steady, and neither a warm-up that
 * levels off nor a short job that grows until it ends counts. */
#pragma once

#include "pp/curves/curve.h"

/* Appends the stretches of growth by at least `least`, and by a fifth. `kills` is the service's
 * curve of OOM kills, or NULL: growth that ends in one always counts. */
void growth_find(const struct curve *curve, const struct curve *kills, double least,
		 struct episodes *out);
