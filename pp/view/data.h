/* The data that the web page embeds. pp/view/page/data.js reads it, and describes its members. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

struct page_bucket {
	uint32_t time_step, who, id, zero;
	struct count count;
};

struct page_buckets {
	struct page_bucket *at;
	size_t len, cap;
	struct hash_index index;
};

struct pair {
	uint32_t first, second;
};

/* The name of a language's function, and the first script that was seen to define it. */
struct script_name {
	uint32_t name, script;
	bool has_namesakes; /* another script defines it too */
};

/* Numbers the names and time steps consistently across the profiles that a page is made from. Texts
 * are numbers in `strings`. A zeroed struct is empty. */
struct page_data {
	struct strpool strings;
	SET(int64_t) time_steps; /* the `time` of each time step */
	size_t time_step_count;	 /* how many of the time steps the page shows */
	SET(struct pair) whos;
	SET(struct pair) successors; /* a path, and the path of that file's first version */
	SET(uint32_t) first_paths;   /* for each image, the path of its first version */
	VEC(struct pair) images;     /* a path and a kind */
	SET(struct pair) functions;
	SET(struct script_name) script_names;
	SET(struct pair) nodes; /* a parent and a function */
	struct page_buckets flat, stacks, spots;
};

/* Notes which names need their script beside them. Call it for each profile before adding any. */
void page_data_find_namesakes(struct page_data *data, const struct profile *profile);
/* `flat` defines the page's time steps. Buckets in any other time step are left out. */
void page_data_add_flat(struct page_data *data, const struct profile *flat);
void page_data_add_stacks(struct page_data *data, const struct profile *stacks);
uint32_t page_data_function(struct page_data *data, const struct profile *profile, uint32_t image,
			    uint32_t name, uint32_t defined_in);
void page_data_add_bucket(struct page_data *data, struct page_buckets *to,
			  const struct profile *profile, const struct bucket *bucket, uint32_t id);
/* Appends the lists of names, as members of the open object. */
void page_data_put_names(const struct page_data *data, struct json *json);
/* Appends the nodes and buckets. Weights are in multiples of `unit`. Nothing can be added
 * afterwards. */
void page_data_put_numbers(struct page_data *data, double unit, struct buf *out);
void page_data_release(struct page_data *data);
