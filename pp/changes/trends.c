#include "pp/changes/trends.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/calls/stacks.h"
#include "pp/profile/clones.h"
#include "pp/profile/language.h"
#include "pp/scan/prune.h"

#define ENOUGH_SAMPLES 200

/* Merges time steps into points, and returns the point of each time step. The caller frees the
 * array. Quiet time steps never join the busy one after them, which would then seem to begin too
 * early. The exception is at the start of the range: the noise of a point with few samples would
 * drown out all other points. */
static uint32_t *list_points(const struct profile *profile, struct trends *out)
{
	uint32_t *points = ecalloc(profile->time_steps.len, sizeof(*points));
	scoped(free_pointer) struct count *counts =
		ecalloc(profile->time_steps.len, sizeof(*counts));
	/* The samples of the time steps from `i` to `end`, which stay together. */
	uint64_t ahead = 0;

	vec_each(bucket, &profile->buckets)
		count_add(&counts[bucket->time_step], bucket->count);
	for (size_t i = 0, end = 0; i < profile->time_steps.len; i++) {
		const struct time_step *time_step = &profile->time_steps.at[i];

		if (i == end) {
			for (ahead = counts[end++].samples; ahead < ENOUGH_SAMPLES &&
							    end < profile->time_steps.len &&
							    counts[end].samples < ENOUGH_SAMPLES;)
				ahead += counts[end++].samples;
			if (!out->points.len ||
			    MIN(ahead, out->points.at[0].count.samples) >= ENOUGH_SAMPLES / 2)
				vec_add(&out->points, { .start = time_step->start });
		}
		struct point *point = &out->points.at[points[i] = (uint32_t)out->points.len - 1];

		point->end = time_step->end;
		point->covered = duration_sum(point->covered, time_step->covered);
		count_add(&point->count, counts[i]);
	}
	return points;
}

static uint32_t trend_named(struct trends *out, enum trend_kind kind, const char *name)
{
	struct trend key = { .kind = kind, .name = strpool_add(&out->names, name) };

	return set_find_or_add(&out->list, &key, offsetof(struct trend, path));
}

static uint32_t trend_of_location(const struct profile *profile, struct trends *out,
				  uint32_t location)
{
	scoped(free_pointer) char *name = frame_label(profile, location);
	uint32_t file = language_file(profile, &profile->locations.at[location]);
	scoped(free_pointer) char *script = source_across_releases(profile_text(profile, file));

	if (!file)
		name_across_builds(name);
	struct trend key = { .kind = TREND_FUNCTION, .name = strpool_add(&out->names, name) };

	key.script = strpool_add(&out->names, script);
	uint32_t trend = set_find_or_add(&out->list, &key, offsetof(struct trend, path));

	out->list.at[trend].is_named = profile->locations.at[location].name;
	return trend;
}

static void add_to_trend(struct trends *out, uint32_t number, uint32_t path, uint32_t file,
			 uint32_t point, const struct bucket *bucket)
{
	struct trend *trend = &out->list.at[number];
	struct trend_count key = { .point = point, .trend = number };

	count_add(&set_entry(&out->counts, &key, count)->count, bucket->count);
	if (bucket->time_step >= trend->latest) {
		trend->latest = bucket->time_step;
		trend->path = path;
		trend->file = file;
	}
}

static int by_trend(const void *left, const void *right)
{
	const struct trend_count *a = left;
	const struct trend_count *b = right;

	return COMPARE(a->trend, b->trend) ?: COMPARE(a->point, b->point);
}

void trends_build(const struct profile *profile, struct trends *out)
{
	const struct db_tables *tables = &profile->tables;
	scoped(free_pointer) uint32_t *points = list_points(profile, out);
	uint32_t *functions = out->of_locations = ecalloc(profile->locations.len, sizeof(uint32_t));
	uint32_t *images = out->of_images = ecalloc(tables->images.len, sizeof(uint32_t));
	scoped(free_pointer) uint32_t *apps = ecalloc(tables->contexts.len, sizeof(uint32_t));

	for (uint32_t i = 0; i < profile->locations.len; i++)
		functions[i] = trend_of_location(profile, out, i);
	for (uint32_t i = 0; i < tables->images.len; i++)
		images[i] = trend_named(out, TREND_IMAGE, path_base(image_path(profile, i)));
	for (size_t i = 0; i < tables->contexts.len; i++)
		apps[i] = trend_named(out, TREND_APP,
				      path_base(db_text(tables, tables->contexts.at[i].app)));
	vec_each(bucket, &profile->buckets) {
		const struct location *location = &profile->locations.at[bucket->location];
		uint32_t path = tables->images.at[location->image].path;
		uint32_t point = points[bucket->time_step];

		if (location->address != PRUNED_ADDRESS)
			add_to_trend(out, functions[bucket->location], path,
				     language_file(profile, location), point, bucket);
		add_to_trend(out, images[location->image], path, 0, point, bucket);
		add_to_trend(out, apps[bucket->context], bucket_context(profile, bucket)->app, 0,
			     point, bucket);
	}
	hash_index_release(&out->counts.index);
	vec_sort(&out->counts, by_trend);
	for (size_t i = 0; i < out->counts.len; i++) {
		struct trend *trend = &out->list.at[out->counts.at[i].trend];

		trend->first = trend->end ? trend->first : i;
		trend->end = i + 1;
	}
}

double *trend_shares(const struct trends *trends, const struct trend *trend)
{
	double *out = ecalloc(trends->points.len, sizeof(*out));

	for (size_t i = trend->first; i < trend->end; i++) {
		const struct trend_count *entry = &trends->counts.at[i];

		out[entry->point] = trend_count_percent(trends, entry) / 100;
	}
	return out;
}

struct count trend_sum(const struct trends *trends, const struct trend *trend, size_t from,
		       size_t to)
{
	struct count sum = { 0 };

	for (size_t i = from; !trend && i < to; i++)
		count_add(&sum, trends->points.at[i].count);
	for (size_t i = trend ? trend->first : 0; trend && i < trend->end; i++) {
		if (trends->counts.at[i].point >= from && trends->counts.at[i].point < to)
			count_add(&sum, trends->counts.at[i].count);
	}
	return sum;
}

void trends_release(struct trends *trends)
{
	vec_release(&trends->points);
	free(trends->of_locations);
	free(trends->of_images);
	set_release(&trends->list);
	strpool_release(&trends->names);
	set_release(&trends->counts);
}
