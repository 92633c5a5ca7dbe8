#include "pp/view/versions.h"

#include <ctype.h>

#include "libbase/sort.h"
#include "libbase/text/text.h"

struct life {
	uint32_t path;
	uint32_t shape;
	const char *text;    /* of the path */
	int64_t first, last; /* the first and last time steps with samples */
};

static uint32_t shape_of(struct strpool *shapes, const char *path)
{
	scoped(buf_release) struct buf shape = { 0 };
	const char *base = path_base(path);

	for (; path < base; path++) {
		if (!isdigit((unsigned char)*path))
			buf_byte(&shape, (uint8_t)*path);
	}
	buf_puts(&shape, base);
	return strpool_add(shapes, buf_text(&shape));
}

static int by_shape_and_time(const void *left, const void *right)
{
	const struct life *a = left;
	const struct life *b = right;

	return COMPARE(a->shape, b->shape) ?: COMPARE(a->first, b->first);
}

/* Whether `later` replaced `earlier`. Both may have run in the time step of the change. */
static bool succeeds(const struct life *later, const struct life *earlier)
{
	return later->shape == earlier->shape && later->first >= earlier->last &&
	       later->first > earlier->first;
}

struct lives {
	struct life *at;
	size_t len, cap;
	struct hash_index index;
};

static void add_lives(const struct profile *profile, struct strpool *names, struct lives *lives)
{
	scoped(free_pointer) uint32_t *paths = ecalloc(profile->tables.images.len, sizeof(*paths));

	for (uint32_t i = 0; i < profile->tables.images.len; i++)
		paths[i] = strpool_add(names, image_path(profile, i));
	vec_each(bucket, &profile->buckets) {
		int64_t step = profile->query->needs.keys & BY_TIME
				       ? profile->time_steps.at[bucket->time_step].time
				       : profile->coverage.start;
		uint32_t image = profile->locations.at[bucket->location].image;
		struct life key = { paths[image], 0, image_path(profile, image), step, step };
		struct life *life = set_entry(lives, &key, shape);

		life->shape = life->shape ?: shape_of(names, life->text);
		life->first = MIN(life->first, step);
		life->last = MAX(life->last, step);
	}
}

void versions_find(const struct profile *profiles, size_t count,
		   void (*found)(void *context, const char *path, const char *first), void *context)
{
	scoped(strpool_release) struct strpool names = { 0 }; /* paths and shapes */
	struct lives lives = { 0 };

	for (size_t i = 0; i < count; i++)
		add_lives(&profiles[i], &names, &lives);
	vec_sort(&lives, by_shape_and_time);
	for (size_t first = 0, at = 1; at < lives.len; at++) {
		if (succeeds(&lives.at[at], &lives.at[at - 1]))
			found(context, lives.at[at].text, lives.at[first].text);
		else
			first = at;
	}
	set_release(&lives);
}
