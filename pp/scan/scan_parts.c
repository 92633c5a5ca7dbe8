#include "pp/scan/scan_parts.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "pp/scan/coverage.h"
#include "pp/scan/scan_rows.h"
#include "pp/scan/scan_summary.h"

#define MAX_THREADS 16
#define COST_PER_THREAD (512 << 10) /* less is read before a thread would have paid off */

struct job {
	int db;
	const struct db_parts *parts;
	bool *is_damaged;
	uint64_t cost, samples;
	_Atomic uint64_t done;
};

struct lane {
	struct job *job;
	size_t first, end;
	struct scanner *scanner;
	struct pruner *pruner;
	struct texts unreadable;
	pthread_t thread;
	bool has_thread;

	/* Not for the first lane, which reads into the query's profile. */
	struct scanner own_scanner;
	struct pruner own_pruner;
	struct profile profile;
	struct texts notes;
};

static void read_part(struct lane *lane, const struct db_part *part)
{
	struct scanner *scanner = lane->scanner;
	scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;
	size_t damages = scanner->damages;
	struct error *err = db_part_open(lane->job->db, part, &source);

	if (db_source_is_summary(&source)) {
		if (failed(err ?: scan_summary(scanner, lane->pruner, &source, part->steps.at)) ||
		    scanner->damages > damages)
			texts_add(&lane->unreadable, "%s", source.segment.name.text);
		return;
	}
	scan_note_damage(scanner, err);
	if (!err)
		scan_rows(scanner, &source.segment, part->steps.at);
	prune_if_due(lane->pruner);
	lane->job->is_damaged[part - lane->job->parts->at] = scanner->damages > damages;
}

static void *read_lane(void *context)
{
	struct lane *lane = context;
	struct job *job = lane->job;
	const struct query *query = lane->scanner->profile->query;
	uint64_t samples = 0;

	for (size_t i = lane->first; i < lane->end && !lane->unreadable.len; i++) {
		const struct db_part *part = &job->parts->at[i];

		samples += part->samples;
		lane->pruner->share = (double)samples / (double)MAX(job->samples, 1);
		read_part(lane, part);
		job->done += part->cost;
		if (!lane->first && query->progress)
			query->progress(job->done, job->cost);
	}
	return NULL;
}

static uint32_t *add_locations(struct profile *to, const struct profile *from)
{
	const struct db_tables *tables = &from->tables;
	scoped(free_pointer) uint32_t *images = ecalloc(tables->images.len, sizeof(*images));
	uint32_t *locations = ecalloc(from->locations.len, sizeof(*locations));

	for (size_t i = 0; i < tables->images.len; i++)
		images[i] = db_copy_image(&to->tables, tables, tables->images.at[i]);
	for (size_t i = 0; i < from->locations.len; i++) {
		struct location location = from->locations.at[i];
		size_t known = to->locations.len;

		location.image = images[location.image];
		locations[i] =
			set_find_or_add(&to->locations, &location, offsetof(struct location, line));
		if (locations[i] < known && to->locations.at[locations[i]].raw_name)
			continue;
		location.raw_name = db_copy_text(&to->tables, tables, location.raw_name);
		location.name = db_copy_text(&to->tables, tables, location.name);
		to->locations.at[locations[i]] = location;
	}
	return locations;
}

/* It renumbers the other's buckets. */
static void add_profile(struct pruner *pruner, const struct pruner *other, unsigned keys)
{
	struct profile *to = pruner->profile;
	struct profile *from = other->profile;
	const struct db_tables *tables = &from->tables;
	scoped(free_pointer) uint32_t *locations = add_locations(to, from);
	scoped(free_pointer) uint32_t *contexts = ecalloc(tables->contexts.len, sizeof(*contexts));
	scoped(free_pointer) uint32_t *calls = ecalloc(from->calls.len + 1, sizeof(*calls));

	for (size_t i = 0; i < tables->contexts.len; i++)
		contexts[i] = coverage_context(to, tables, tables->contexts.at[i], keys);
	for (size_t i = 0; i < from->calls.len; i++) {
		struct call call = { locations[from->calls.at[i].location],
				     calls[from->calls.at[i].caller] };

		calls[i + 1] = set_intern(&to->calls, &call) + 1;
	}
	vec_each(bucket, &from->buckets)
		*bucket =
			(struct bucket){ contexts[bucket->context], locations[bucket->location],
					 calls[bucket->caller], bucket->time_step, bucket->count };
	profile_add_buckets(to, from->buckets.at, from->buckets.len);
	vec_each(bucket, &other->whole)
		vec_add(&pruner->whole,
			{ contexts[bucket->context], locations[bucket->location],
			  calls[bucket->caller], bucket->time_step, bucket->count });
	pruner->is_uneven |= to->coverage.pruned_below != from->coverage.pruned_below;
	pruner->settled = 0;
	to->coverage.partial |= from->coverage.partial;
	to->coverage.pruned_below = MAX(to->coverage.pruned_below, from->coverage.pruned_below);
}

static void start_lane(struct lane *lane, const struct scanner *main)
{
	lane->profile.query = main->profile->query;
	vec_each(step, &main->profile->time_steps)
		vec_add(&lane->profile.time_steps, *step);
	lane->own_scanner = (struct scanner){ .profile = &lane->profile,
					      .keys = main->keys,
					      .notes = &lane->notes };
	lane->own_pruner =
		(struct pruner){ .profile = &lane->profile, .is_off = lane->pruner->is_off };
	lane->scanner = &lane->own_scanner;
	lane->pruner = &lane->own_pruner;
	lane->has_thread = pthread_create(&lane->thread, NULL, read_lane, lane) == 0;
}

static void end_lane(struct lane *lane, struct scanner *main, struct pruner *pruner)
{
	if (lane->has_thread)
		pthread_join(lane->thread, NULL);
	else
		read_lane(lane);
	hash_index_release(&lane->profile.buckets.index);
	hash_index_release(&lane->profile.calls.index);
	add_profile(pruner, lane->pruner, main->keys);
	pruner_release(lane->pruner);
	vec_each(note, &lane->notes)
		texts_add_once(main->notes, "%s", *note);
	texts_release(&lane->notes);
	scanner_release(&lane->own_scanner);
	profile_release(&lane->profile);
}

static size_t count_lanes(const struct job *job)
{
	cpu_set_t cpus;
	size_t most = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
								     : MAX_THREADS;

	most = MIN(MIN(most, MAX_THREADS), job->parts->len);
	return MAX(MIN(most, job->cost / COST_PER_THREAD), 1);
}

void scan_parts(struct scanner *scanner, struct pruner *pruner, int db,
		const struct db_parts *parts, struct texts *unreadable, bool *is_damaged)
{
	struct job job = { .db = db, .parts = parts, .is_damaged = is_damaged };

	vec_each(part, parts) {
		job.cost += part->cost;
		job.samples += part->samples;
	}
	size_t count = count_lanes(&job);
	scoped(free_pointer) struct lane *lanes = ecalloc(count, sizeof(*lanes));
	uint64_t cost = 0;

	for (size_t i = 0, at = 0; i < count; i++) {
		lanes[i] = (struct lane){
			.job = &job, .first = at, .scanner = scanner, .pruner = pruner
		};
		while (at < parts->len &&
		       (at == lanes[i].first || i + 1 == count ||
			cost + parts->at[at].cost / 2 <= job.cost / count * (i + 1)))
			cost += parts->at[at++].cost;
		lanes[i].end = at;
		if (i)
			start_lane(&lanes[i], scanner);
	}
	read_lane(lanes);
	for (size_t i = 0; i < count; i++) {
		if (i)
			end_lane(&lanes[i], scanner, pruner);
		texts_move(unreadable, &lanes[i].unreadable);
		texts_release(&lanes[i].unreadable);
	}
	if (scanner->profile->query->progress)
		scanner->profile->query->progress(job.cost, job.cost);
}
