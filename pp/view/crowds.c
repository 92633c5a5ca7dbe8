#include "pp/view/crowds.h"

#define MOST_GROWTH 4
#define MOST_HOSTS 100 /* of a fleet with many samples; for more, it is not worth asking */

struct who {
	uint32_t app, cgroup, comm, host;
	uint64_t samples;
};

/* Estimates the buckets of a page with these keys. Each who has one for each sample, until its
 * stacks begin to repeat. */
static uint64_t estimate(const struct profile *whos, unsigned keys, uint64_t repeating_from)
{
	SET(struct who) sums = { 0 };
	uint64_t buckets = 0;

	vec_each(bucket, &whos->buckets) {
		const struct db_context *context = bucket_context(whos, bucket);
		struct who who = { context->app, context->cgroup,
				   keys & BY_COMM ? context->comm : 0,
				   keys & BY_HOST ? whos->time_steps.at[bucket->time_step].host : 0,
				   0 };

		set_entry(&sums, &who, samples)->samples += bucket->count.samples;
	}
	vec_each(who, &sums)
		buckets += MIN(who->samples, repeating_from);
	set_release(&sums);
	return buckets;
}

struct error *crowds_choose_keys(const struct profile *overview, size_t max_buckets,
				 struct symbolizer *symbolizer, unsigned *keys)
{
	struct query query = *overview->query;
	scoped(profile_release) struct profile whos = { 0 };
	uint64_t samples = 0;

	vec_each(event, &overview->events)
		samples += event->all.samples;
	unsigned wanted =
		BY_COMM |
		(overview->coverage.hosts <= MOST_HOSTS || samples <= max_buckets ? BY_HOST : 0);

	query.needs = (struct needs){ .keys = BY_APP | BY_CGROUP | wanted };
	query.selection.symbols = (struct texts){ 0 };
	TRY(query_run(&query, symbolizer, &whos));
	uint64_t most = MAX(max_buckets, MOST_GROWTH * estimate(&whos, 0, max_buckets));

	*keys = 0;
	if ((wanted & BY_HOST) && estimate(&whos, BY_HOST, max_buckets) <= most)
		*keys |= BY_HOST;
	if (estimate(&whos, *keys | BY_COMM, max_buckets) <= most)
		*keys |= BY_COMM;
	return NULL;
}
