#include "daemon/usage/usage.h"

#include <math.h>

#include "daemon/usage/kills.h"
#include "daemon/usage/meters.h"
#include "daemon/usage/roster.h"
#include "libbase/clock.h"

#define READS 32 /* processes whose memory is read in each slice, and more for each CPU */
#define READS_PER_CPU 4
#define MOST_METERS 1024
#define ACTIVE_FOR 30 /* slices after its last sample, for which a service's cgroup is read */
/* Slices after which a service's cgroup is looked for again, since a process may move, and an
 * ancestor may get a quota. In each slice, the service with the best claim does so earlier. */
#define RELOCATE_AFTER 30
#define LEAST_MEMORY 4096 /* KiB */
#define LEAST_PART 100	  /* a time below one part in this many of the slice is not stored */

/* A total of one cgroup. It counts for the busiest of the services that share it. */
struct meter {
	uint64_t total, added;
	uint64_t read_at; /* a slice */
	struct service *owner;
	enum db_usage usage;
};

struct usage {
	struct hierarchies hierarchies;
	struct roster roster;
	struct intmap meters; /* by a hash of the file's path */
	int64_t read_at;      /* the end of the last slice */
	double sampled;	      /* the part of the time since then that this slice covers */
	struct kills kills;
	struct pids unclaimed; /* were killed, but may have their first samples in the next slice */
};

struct usage *usage_new(void)
{
	struct usage *usage = ecalloc(1, sizeof(*usage));

	kills_read(&usage->kills, &usage->unclaimed);
	return usage;
}

static void count_kills(struct usage *u)
{
	scoped(pids_release) struct pids killed = { 0 };

	vec_each(pid, &u->unclaimed)
		roster_count_kill(&u->roster, *pid);
	u->unclaimed.len = 0;
	kills_read(&u->kills, &killed);
	vec_each(pid, &killed) {
		if (!roster_count_kill(&u->roster, *pid))
			vec_add(&u->unclaimed, *pid);
	}
}

/* Returns false if the file has no total. */
static bool read_meter(struct usage *u, struct service *service, enum db_usage usage)
{
	const char *file = service->meters[usage];
	uint64_t key = hash_text(file);
	struct meter *meter = intmap_get(&u->meters, key);
	uint64_t total;

	if (meter && meter->read_at == u->roster.slices) {
		meter->owner = service->heat > meter->owner->heat ? service : meter->owner;
		return true;
	}
	if ((!meter && u->meters.len >= MOST_METERS) || !meter_read(file, &total))
		return false;
	if (!meter) {
		intmap_put(&u->meters, key, meter = ecalloc(1, sizeof(*meter)));
		meter->total = total;
	}
	*meter = (struct meter){ total, total - MIN(total, meter->total), u->roster.slices, service,
				 usage };
	return true;
}

static void read_meters(struct usage *u, struct service *service)
{
	uint64_t now = u->roster.slices;

	if (!service->ran_at || now - service->ran_at > ACTIVE_FOR || !service->pid)
		return;
	if (!service->located_at || now - service->located_at >= RELOCATE_AFTER) {
		for (enum db_usage usage = 0; usage < DB_USAGE_COUNT; usage++)
			free(TAKE(service->meters[usage]));
		meters_locate(&u->hierarchies, service->pid, service->meters);
		service->located_at = now;
	}
	for (enum db_usage usage = 0; usage < DB_USAGE_COUNT; usage++) {
		if (service->meters[usage] && !read_meter(u, service, usage))
			free(TAKE(service->meters[usage]));
	}
}

static double claim_of(const struct usage *u, const struct service *service)
{
	return sqrt(service->heat) * (double)(u->roster.slices - service->located_at - 1);
}

static void relocate_one_early(struct usage *u)
{
	struct service *first = NULL;

	intmap_each(slot, &u->roster.services) {
		struct service *service = slot->value;

		if (service->located_at && !service->meters[DB_USAGE_THROTTLED] && service->pid &&
		    claim_of(u, service) > (first ? claim_of(u, first) : 0))
			first = service;
	}
	if (first)
		first->located_at = 0;
}

/* Gives a meter's new time to its owner, or drops a meter that nobody has read. */
static bool settle_meter(void *value, void *context)
{
	struct meter *meter = value;
	const struct usage *u = context;

	if (meter->read_at == u->roster.slices) {
		meter->owner->values[meter->usage] = (uint64_t)((double)meter->added * u->sampled);
		return false;
	}
	free(meter);
	return true;
}

static uint64_t weight_of(const struct service *service, enum db_usage usage, uint64_t covered)
{
	uint64_t value = service->values[usage];

	if (usage == DB_USAGE_MEMORY)
		return value < LEAST_MEMORY ? 0 : value * (covered / MILLISECOND) / 1000;
	return usage == DB_USAGE_OOM_KILLS || value >= covered / LEAST_PART ? value : 0;
}

static void add_rows(const struct usage *u, enum db_usage usage, struct db_batch *batch)
{
	struct db_tables *tables = &batch->tables;
	bool is_time = usage >= DB_USAGE_THROTTLED;
	struct db_event_stats stats = {
		.event = strpool_add(&tables->strings, db_usage_events[usage]),
		.flags = DB_EVENT_EXHAUSTIVE | (is_time ? DB_EVENT_TIME | DB_EVENT_WEIGHED : 0)
	};

	intmap_each(slot, &u->roster.services) {
		uint64_t weight =
			weight_of(slot->value, usage, (uint64_t)tables->slices.at->covered);

		if (!weight)
			continue;
		struct db_context context = service_context(slot->value, tables);
		struct db_image image = { .path = strpool_add(&tables->strings, DB_USAGE_IMAGE) };

		context.event = stats.event;
		vec_add(&batch->rows, { .address = DB_NO_ADDRESS,
					.image = set_intern(&tables->images, &image),
					.context = set_intern(&tables->contexts, &context),
					.samples = 1,
					.weight = weight });
		stats.samples++;
		stats.weight += weight;
	}
	stats.cpu_ns = is_time ? stats.weight : 0; /* so that reports show seconds a second */
	/* Also without rows: the slice's time counts, and only slices of like events are merged. */
	vec_add(&tables->event_stats, stats);
}

void usage_add(struct usage *u, struct db_batch *batch)
{
	const struct db_slice *slice = batch->tables.slices.at;
	int64_t end = slice->monotonic + slice->covered;

	/* The meters also run while sampling is paused. */
	u->sampled = (double)slice->covered / (double)MAX(MAX(end - u->read_at, slice->covered), 1);
	u->read_at = end;
	if (!u->roster.slices)
		hierarchies_find(&u->hierarchies);
	roster_admit(&u->roster, batch);
	count_kills(u);
	roster_weigh(&u->roster, READS + READS_PER_CPU * (size_t)batch->tables.setups.at->cpus);
	relocate_one_early(u);
	intmap_each(slot, &u->roster.services)
		read_meters(u, slot->value);
	intmap_sweep(&u->meters, settle_meter, u);
	for (enum db_usage usage = 0; usage < DB_USAGE_COUNT; usage++)
		add_rows(u, usage, batch);
}

void usage_free(struct usage *u)
{
	if (!u)
		return;
	intmap_each(slot, &u->meters)
		free(slot->value);
	intmap_release(&u->meters);
	roster_release(&u->roster);
	hierarchies_release(&u->hierarchies);
	pids_release(&u->unclaimed);
	free(u);
}
