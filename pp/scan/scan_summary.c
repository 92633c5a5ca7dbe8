#include "pp/scan/scan_summary.h"

#define BATCH 128
#define MOST_RESERVED ((size_t)1 << 18)

struct reading {
	struct scan scan;
	const struct db_source *summary;
	struct db_sum *selected; /* by series, if only some slices are */
	/* If the query has one time step, the series go straight into the profile. */
	bool is_direct;
	struct bucket batch[BATCH];
	size_t batched;
	/* Otherwise, the buckets that the series fall into, without their time steps. The first is
	 * for the series that are left out. */
	SET(struct bucket) keys;
	uint32_t *places; /* by series: its position in `keys` */
};

static void reading_release(struct reading *r)
{
	scan_release(&r->scan);
	free(r->selected);
	set_release(&r->keys);
	free(r->places);
}

static struct error *sum_selected(struct reading *r)
{
	const uint32_t *steps = r->scan.time_steps;
	size_t count = r->summary->slices.len;
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		used += steps[i] != LEFT_OUT;
	if (used == count)
		return NULL;
	r->selected = ecalloc(r->summary->series, sizeof(*r->selected));
	for (uint32_t i = 0; i < count; i++) {
		if (steps[i] != LEFT_OUT)
			TRY(db_source_add_slice(r->summary, i, NULL, r->selected));
	}
	return NULL;
}

static void flush_batch(struct reading *r)
{
	profile_add_buckets(r->scan.scanner->profile, r->batch, r->batched);
	r->batched = 0;
}

static void add_series(struct reading *r, uint32_t series, struct bucket bucket)
{
	if (r->is_direct) {
		r->batch[r->batched++] = bucket;
		if (r->batched == BATCH)
			flush_batch(r);
		return;
	}
	struct count count = bucket.count;

	bucket.count = (struct count){ 0 };
	r->places[series] = set_find_or_add(&r->keys, &bucket, offsetof(struct bucket, count));
	count_add(&r->keys.at[r->places[series]].count, count);
}

static struct error *read_series(struct reading *r, uint32_t image)
{
	struct scan *scan = &r->scan;
	struct db_image_reader reader;
	const struct db_row *row = &reader.rows.row;

	TRY(db_segment_open_image(scan->segment, image, scan->scanner->keys & BY_SYMBOL, &reader));
	struct locator locator = locator_for(scan, image, reader.symbols);

	for (uint32_t series; locator_skip(&locator, &reader.rows) &&
			      db_source_next_series(r->summary, &reader, &series);) {
		struct db_sum sum = r->selected ? r->selected[series]
						: (struct db_sum){ row->samples, row->weight };

		if (!locator_wants(&locator, row) || !sum.samples ||
		    !scan_has_context(scan, row->context))
			continue;
		struct call place = locator_place(&locator, row->address, row->caller);

		add_series(r, series,
			   (struct bucket){ scan->contexts[row->context], place.location,
					    place.caller, .count = { sum.samples, sum.weight } });
	}
	return db_segment_close_image(scan->segment, image, &reader);
}

/* Returns the first slice from `at` on that is in another time step, and is selected. */
static uint32_t end_of_step(const struct reading *r, uint32_t at, uint32_t step)
{
	while (at < r->summary->slices.len &&
	       (r->scan.time_steps[at] == step || r->scan.time_steps[at] == LEFT_OUT))
		at++;
	return at;
}

static struct error *sum_step(struct reading *r, uint32_t first, uint32_t end)
{
	scoped(free_pointer) struct db_sum *sums = ecalloc(r->keys.len, sizeof(*sums));

	for (uint32_t at = first; at < end; at++) {
		if (r->scan.time_steps[at] != LEFT_OUT)
			TRY(db_source_add_slice(r->summary, at, r->places, sums));
	}
	for (size_t i = 0; i < r->keys.len; i++)
		r->keys.at[i].count = (struct count){ sums[i].samples, sums[i].weight };
	return NULL;
}

static void add_step(const struct reading *r, struct pruner *pruner, uint32_t first, uint32_t end)
{
	const struct profile *profile = pruner->profile;
	uint32_t step = r->scan.time_steps[first];
	scoped(vec_free) VEC(struct bucket) buckets = { 0 };
	uint64_t slices = 0;

	for (uint32_t at = first; at < end; at++) {
		if (r->scan.time_steps[at] != LEFT_OUT)
			slices += r->summary->slices.at[at].span.slices;
	}
	vec_reserve(&buckets, r->keys.len);
	for (size_t i = 1; i < r->keys.len; i++) {
		if (r->keys.at[i].count.samples)
			vec_add(&buckets, r->keys.at[i])->time_step = step;
	}
	prune_add(pruner, buckets.at, buckets.len, slices == profile->time_steps.at[step].slices);
}

struct error *scan_summary(struct scanner *scanner, struct pruner *pruner,
			   struct db_source *summary, const uint32_t *time_steps)
{
	scoped(reading_release) struct reading r = {
		.scan = { scanner, &summary->segment, .time_steps = time_steps },
		.summary = summary,
		.is_direct = scanner->profile->time_steps.len == 1,
	};

	if (!scan_selects_any_context(&r.scan))
		return NULL;
	scan_begin_contexts(&r.scan);
	TRY(scan_frames(&r.scan));
	TRY(sum_selected(&r));
	if (!r.is_direct)
		r.places = ecalloc(summary->series, sizeof(*r.places));
	/* With whole stacks, nearly every series is a bucket of its own. */
	if (r.is_direct && !r.selected && r.scan.stacks && !r.scan.framing.is_flat)
		hash_index_reserve(&scanner->profile->buckets.index,
				   MIN(summary->series, MOST_RESERVED));
	set_find_or_add(&r.keys, &(struct bucket){ .location = LEFT_OUT },
			offsetof(struct bucket, count));
	for (uint32_t image = 0; image < summary->images.len; image++) {
		if (scan_needs_image(&r.scan, image))
			TRY(read_series(&r, image));
	}
	flush_batch(&r);
	prune_if_due(pruner);
	uint32_t count = (uint32_t)summary->slices.len;
	uint32_t start = end_of_step(&r, 0, LEFT_OUT);

	for (uint32_t first = start, end; first < count && r.keys.len > 1; first = end) {
		end = end_of_step(&r, first, time_steps[first]);
		if (first != start || end != count) /* else the keys have their sums already */
			TRY(sum_step(&r, first, end));
		add_step(&r, pruner, first, end);
	}
	return NULL;
}
