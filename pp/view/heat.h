/* The web page's heat map, which counts the timeline's samples in twentieths of a second. */
#pragma once

#include "libbase/clock.h"
#include "pp/query/scan_timeline.h"
#include "pp/view/data.h"

#define LONGEST_HEAT (10 * MINUTE)

/* Its cells begin at a whole second. */
struct heat_grid {
	int64_t since;
	size_t cells;
};

/* The samples that a file's heat map is made of. A zeroed struct has none. */
struct heat_samples {
	struct query query;
	struct profile profile;
	struct heat_grid grid;
	VEC(struct bucket) buckets; /* one for each sample, with its cell as the time step */
};

bool heat_has_timeline(const struct selection *selection);
struct heat_grid heat_grid_over(struct db_range range);
/* Returns the sample as a bucket whose time step is its cell. */
struct bucket heat_bucket(struct heat_grid grid, const struct timed_sample *sample);
/* Opens the JSON member "heat", and describes the grid in it. */
void heat_open_json(struct heat_grid grid, struct json *json);

/* Reads what the timeline holds of a profile's last minutes, with the callers, and with `keys`. */
MUST_USE struct error *heat_samples_load(const struct profile *whole, unsigned keys,
					 struct symbolizer *symbolizer, struct heat_samples *out);
/* Adds them to a packet whose JSON object is open. */
void heat_samples_put(const struct heat_samples *samples, struct page_data *data,
		      struct json *json);
void heat_samples_release(struct heat_samples *samples);
