#include "pp/changes/subject.h"

#include "pp/changes/series.h"

#define MOVED 4.0 /* standard deviations */
/* A service whose functions changed among themselves comes first, if that change is at least this
 * part of the largest change in any service. */
#define NOTABLE 0.1

struct function_sums {
	uint32_t service, trend;
	struct count counts[SIDES];
};

struct service_sums {
	uint32_t service, zero;
	struct count counts[SIDES];
	double size;   /* of its change; larger where that is a large part of the service */
	double within; /* what its functions gained beyond their shares, and beyond chance */
};

struct sums {
	SET(struct function_sums) functions;
	SET(struct service_sums) services;
	double covered[SIDES];
};

static void sums_release(struct sums *sums)
{
	set_release(&sums->functions);
	set_release(&sums->services);
}

/* Returns SIDES for a step on neither side. */
static enum side side_of(const struct sides *sides, const struct time_step *step)
{
	enum side side = 0;

	while (side < SIDES &&
	       (step->start < sides->since[side] || step->start >= sides->until[side]))
		side++;
	return side;
}

static struct service_sums *service_sums(struct sums *sums, uint32_t service)
{
	return set_entry(&sums->services, &(struct service_sums){ .service = service }, counts);
}

static void add_up(const struct profile *profile, const struct trends *trends,
		   const uint32_t *owners, const struct sides *sides, struct sums *out)
{
	vec_each(step, &profile->time_steps) {
		if (side_of(sides, step) < SIDES)
			out->covered[side_of(sides, step)] += (double)step->covered;
	}
	vec_each(bucket, &profile->buckets) {
		enum side side = side_of(sides, &profile->time_steps.at[bucket->time_step]);
		struct function_sums key = { .service = owners[bucket->context],
					     .trend = trends->of_locations[bucket->location] };

		if (side < SIDES)
			count_add(&set_entry(&out->functions, &key, counts)->counts[side],
				  bucket->count);
	}
	vec_each(function, &out->functions) {
		for (enum side side = 0; side < SIDES; side++)
			count_add(&service_sums(out, function->service)->counts[side],
				  function->counts[side]);
	}
}

static double rate(const struct sums *sums, const struct count counts[SIDES], enum side side)
{
	return (double)counts[side].weight / MAX(sums->covered[side], 1);
}

static void weigh(struct sums *sums)
{
	vec_each(service, &sums->services) {
		double before = rate(sums, service->counts, SIDE_BASE);
		double after = rate(sums, service->counts, SIDE_NEW);
		double change = fabs(after - before);

		service->size = change ? change * sqrt(change / MAX(before, after)) : 0;
		service->size *= after > before ? GAINS_FIRST : 1;
	}
	vec_each(function, &sums->functions) {
		struct service_sums *service = service_sums(sums, function->service);
		const struct count *all = service->counts;
		double before = count_percent(function->counts[SIDE_BASE], all[SIDE_BASE]) / 100;
		double after = count_percent(function->counts[SIDE_NEW], all[SIDE_NEW]) / 100;
		double noise = sqrt(1 / (double)MAX(all[SIDE_BASE].samples, 1) +
				    1 / (double)MAX(all[SIDE_NEW].samples, 1)) /
			       2;

		if (angle(after) - angle(before) > MOVED * noise)
			service->within += (after - before) * rate(sums, all, SIDE_NEW);
	}
}

void subject_find(const struct profile *profile, const struct trends *trends,
		  const uint32_t *owners, const struct sides *sides, struct subject *out)
{
	scoped(sums_release) struct sums sums = { 0 };

	add_up(profile, trends, owners, sides, &sums);
	weigh(&sums);
	out->changes = ecalloc(trends->list.len, sizeof(double));
	const struct service_sums *largest = sums.services.at;
	const struct service_sums *reshaped = sums.services.at;

	if (!largest)
		return;
	vec_each(service, &sums.services) {
		largest = service->size > largest->size ? service : largest;
		reshaped = service->within > reshaped->within ? service : reshaped;
	}
	bool is_new = !largest->counts[SIDE_BASE].samples && largest->size > reshaped->within;
	const struct service_sums *found =
		!is_new && reshaped->within > NOTABLE * largest->size ? reshaped : largest;

	out->service = found->service;
	memcpy(out->counts, found->counts, sizeof(out->counts));
	vec_each(bucket, &profile->buckets) {
		enum side side = side_of(sides, &profile->time_steps.at[bucket->time_step]);

		if (owners[bucket->context] != found->service || side == SIDES)
			continue;
		double change = (side == SIDE_NEW ? 1 : -1) * (double)bucket->count.weight /
				MAX(sums.covered[side], 1);

		out->changes[trends->of_locations[bucket->location]] += change;
		out->changes[trends->of_images[profile->locations.at[bucket->location].image]] +=
			change;
	}
}
