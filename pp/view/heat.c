#include "pp/view/heat.h"

#include "libbase/os/file.h"
#include "libdb/read/path.h"

#define ROWS 20
#define MAX_SAMPLES 300000

bool heat_has_timeline(const struct selection *selection)
{
	scoped(free_pointer) char *path = eformat("%s/" DB_TIMELINE, selection->directory);
	scoped(texts_release) struct texts files = { 0 };

	dir_list_sorted(AT_FDCWD, path, &files);
	return files.len;
}

struct heat_grid heat_grid_over(struct db_range range)
{
	int64_t since = range.since - range.since % SECOND;

	return (struct heat_grid){ since, (size_t)((range.until - 1 - since) / SECOND + 1) * ROWS };
}

struct bucket heat_bucket(struct heat_grid grid, const struct timed_sample *sample)
{
	int64_t time = sample_wall_time(sample->slice, sample->stored);

	return (struct bucket){ sample->context,
				sample->location,
				sample->caller,
				(uint32_t)((time - grid.since) / (SECOND / ROWS)),
				{ 1, sample->stored->weight } };
}

void heat_open_json(struct heat_grid grid, struct json *json)
{
	json_open(json, "heat", '{');
	json_real(json, "since", (double)grid.since / SECOND);
	json_count(json, "rows", ROWS);
	json_count(json, "size", grid.cells);
}

/* Returns from when on the profile has few enough samples. Within a step, they are taken as even.
 */
static int64_t find_start(const struct profile *whole)
{
	scoped(free_pointer) uint64_t *samples = ecalloc(whole->time_steps.len, sizeof(*samples));
	uint64_t room = MAX_SAMPLES;

	vec_each(bucket, &whole->buckets)
		samples[bucket->time_step] += bucket->count.samples;
	for (size_t i = whole->time_steps.len; i--; room -= samples[i]) {
		const struct time_step *step = &whole->time_steps.at[i];

		if (samples[i] > room)
			return step->end - (int64_t)((double)(step->end - step->start) *
						     (double)room / (double)samples[i]);
	}
	return whole->coverage.start;
}

static void keep_sample(void *context, const struct timed_sample *sample)
{
	struct heat_samples *samples = context;

	vec_add(&samples->buckets, heat_bucket(samples->grid, sample));
}

struct error *heat_samples_load(const struct profile *whole, unsigned keys,
				struct symbolizer *symbolizer, struct heat_samples *out)
{
	struct db_range *range = &out->query.selection.range;
	struct timeline_scan *scan = NULL;

	if (!heat_has_timeline(&whole->query->selection))
		return NULL;
	out->query = *whole->query;
	out->query.needs = (struct needs){ .keys = keys | BY_APP | BY_SYMBOL | BY_STACK };
	out->query.max_buckets = 0;
	range->until = whole->coverage.end;
	range->since = MAX(find_start(whole), range->until - LONGEST_HEAT);
	if (range->since < 0 || range->since >= range->until)
		return NULL;
	out->grid = heat_grid_over(*range);
	struct error *err = timeline_query_run(&out->query, symbolizer, &out->profile, &scan);

	if (!err)
		timeline_visit(scan, keep_sample, out);
	timeline_scan_free(scan);
	return err;
}

void heat_samples_put(const struct heat_samples *samples, struct page_data *data, struct json *json)
{
	int64_t start = MAX(samples->query.selection.range.since, samples->profile.coverage.start);

	if (!samples->buckets.len)
		return;
	json_flag(json, "has_timeline", true);
	heat_open_json(samples->grid, json);
	json_open(json, "held", '[');
	json_real(json, NULL, (double)start / SECOND);
	json_real(json, NULL, (double)samples->profile.coverage.end / SECOND);
	json_close(json, ']');
	json_close(json, '}');
	data->cells = samples->grid.cells;
	page_data_add_timed(data, &samples->profile, samples->buckets.at, samples->buckets.len);
}

void heat_samples_release(struct heat_samples *samples)
{
	profile_release(&samples->profile);
	vec_release(&samples->buckets);
}
