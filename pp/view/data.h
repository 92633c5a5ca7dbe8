/* The names and counts that the web page draws. pp/view/page/data.js reads them, and describes
 * their members. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

/* Laid out for sort_by_image(), with the time step in the image's place. */
struct page_bucket {
	uint64_t who_and_id; /* in the high and the low half */
	uint32_t time_step;
	struct count count;
};

/* Equal ones are merged only at the end. */
struct page_buckets {
	struct page_bucket *at;
	size_t len, cap;
};

struct pair {
	uint32_t first, second;
};

struct page_step {
	int64_t key;
	int64_t start, end, covered;
};

struct page_who {
	uint32_t app, cgroup, unit, thread, host;
};

struct page_image {
	uint32_t path, kind;
	const char *no_names; /* how to get the names that it lacks; or NULL */
};

struct page_function {
	uint32_t name, image;
	uint32_t script; /* of a language's function */
	uint32_t is_unnamed;
};

/* Numbers the names and time steps consistently across the profiles that a page is made from. Texts
 * are numbers in `strings`. A zeroed struct is empty. */
struct page_data {
	struct strpool strings;
	SET(struct page_step) time_steps;
	int64_t side; /* the key of the one step of the latest profile that is not split by time */
	SET(struct page_who) whos;
	SET(struct pair) successors; /* a path, and the path of that file's first version */
	SET(uint32_t) first_paths;   /* for each image, the path of its first version */
	VEC(struct page_image) images;
	SET(struct page_function) functions;
	SET(struct pair) nodes; /* a parent and a function */
	SET(struct pair) sites; /* a spot, and the node of a stack that ends there; or 0 for any */
	struct page_buckets flat, stacks, spots;
	struct page_buckets
		timed; /* like `stacks`, but their time steps are the heat map's cells */
	size_t cells;
};

/* Call it first, with the profiles that show which files replaced each other. */
void page_data_begin(struct page_data *data, const struct profile *profiles, size_t count);
/* Adds a profile's time steps. A profile that is not split by time is one step, which then takes
 * the buckets of all such profiles. Buckets in any other time step are left out. */
void page_data_add_steps(struct page_data *data, const struct profile *profile);
/* Adds the counts by time step and who, without their functions. */
void page_data_add_totals(struct page_data *data, const struct profile *profile);
void page_data_add_flat(struct page_data *data, const struct profile *flat);
void page_data_add_stacks(struct page_data *data, const struct profile *stacks);
/* `spots` has, for each location, the number of its spot in the listings plus one, or 0. */
void page_data_add_spots(struct page_data *data, const struct profile *code, const uint32_t *spots);
/* Adds buckets of the profile whose `time_step` is a cell of the heat map. */
void page_data_add_timed(struct page_data *data, const struct profile *profile,
			 const struct bucket *buckets, size_t count);
uint32_t page_data_function(struct page_data *data, const struct profile *profile, uint32_t image,
			    uint32_t name, uint32_t defined_in);
/* Ends a packet: appends the last members to the open object, closes it, and appends the counts.
 * Weights are in multiples of `unit`. Nothing can be added afterwards. */
void page_data_finish(struct page_data *data, double unit, struct json *json);
void page_data_release(struct page_data *data);

/* Returns the script that tells a language's function from its namesakes, or "" for other code. The
 * caller frees it. */
char *page_script_of(const struct profile *profile, uint32_t image, uint32_t defined_in);
