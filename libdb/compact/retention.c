#include "libdb/compact/retention.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"

#define HOURLY_AFTER (30 * DAY)

struct planner {
	const struct db_manifest *manifest;
	const struct db_limits *limits;
	const struct db_numbers *avoided;
	const struct db_clock_steps *clock_steps;
	int64_t now;
	size_t eligible; /* the epochs from this one on are left alone */
	bool by_age;
};

/* Returns the level that an epoch's age calls for. */
static enum db_level level_due(const struct planner *p, const struct db_epoch *epoch)
{
	int64_t detail = p->limits->keep_detail;
	/* Whole days at a time, so that each day is written once. */
	int64_t age = p->now - db_clock_stepped_since(p->clock_steps, epoch) -
		      (detail >= DAY ? (epoch->start / DAY + 1) * DAY : epoch->end);

	if (!detail || age < detail)
		return DB_LEVEL_SEALED;
	return age < MAX(HOURLY_AFTER, 2 * detail) ? DB_LEVEL_10_MINUTES : DB_LEVEL_HOURS;
}

static bool is_avoided(const struct planner *p, const struct db_epoch *epoch)
{
	vec_each(number, p->avoided) {
		if (*number == epoch->number)
			return true;
	}
	return false;
}

static bool same_day(const struct db_epoch *a, const struct db_epoch *b)
{
	return a->run == b->run && a->start / DAY == b->start / DAY;
}

static bool may_join(const struct planner *p, size_t at, const struct db_epoch *chosen,
		     enum db_level level)
{
	if (at >= p->eligible)
		return false;
	const struct db_epoch *epoch = &p->manifest->epochs.at[at];

	return same_day(epoch, chosen) && epoch->level <= level && !is_avoided(p, epoch) &&
	       (!p->by_age || level_due(p, epoch) >= level || epoch->level == level);
}

static void gather(const struct planner *p, size_t chosen, uint64_t max_bytes,
		   struct db_rollup *out)
{
	const struct db_epoch *epochs = p->manifest->epochs.at;
	uint64_t bytes = epochs[chosen].bytes;
	size_t first = chosen;
	size_t end = chosen + 1;

	while (end - first < DB_MAX_INPUTS && may_join(p, end, &epochs[chosen], out->level) &&
	       bytes + epochs[end].bytes <= max_bytes)
		bytes += epochs[end++].bytes;
	while (end - first < DB_MAX_INPUTS && first &&
	       may_join(p, first - 1, &epochs[chosen], out->level) &&
	       bytes + epochs[first - 1].bytes <= max_bytes)
		bytes += epochs[--first].bytes;
	for (size_t at = first; at < end; at++)
		vec_add(&out->inputs, epochs[at]);
	vec_each(epoch, &p->manifest->epochs) {
		if (same_day(epoch, &epochs[chosen]))
			vec_add(&out->day, *epoch);
	}
}

/* Chooses the epoch to roll up when room is short. Each level is due at several times the age of
 * the level before. So resolution falls with age, and all levels come earlier as the cap gets
 * tighter. */
static size_t choose_by_size(const struct planner *p)
{
	static const double timeout[DB_LEVEL_BARE_DAYS] = { 1, 4, 16, 128 };
	size_t chosen = SIZE_MAX;
	double highest = -1;

	for (size_t at = 0; at < p->eligible; at++) {
		const struct db_epoch *epoch = &p->manifest->epochs.at[at];

		if (epoch->level >= DB_LEVEL_BARE_DAYS || is_avoided(p, epoch))
			continue;
		double urgency = (double)MAX(p->now - epoch->end, 1) / timeout[epoch->level];

		if (urgency > highest) {
			highest = urgency;
			chosen = at;
		}
	}
	return chosen;
}

size_t db_old_epochs(struct db_store *store)
{
	uint64_t spared = db_quota_share(&store->quota, DB_SHARE_NEWEST_EPOCHS);
	size_t old = store->manifest.epochs.len;

	for (; old && store->manifest.epochs.at[old - 1].bytes <= spared; old--)
		spared -= store->manifest.epochs.at[old - 1].bytes;
	return old;
}

bool db_plan_rollup(struct db_store *store, const struct db_limits *limits, int64_t now,
		    const struct db_numbers *avoided, struct db_rollup *out)
{
	const struct db_manifest *manifest = &store->manifest;
	struct planner p = {
		manifest, limits, avoided, &store->clock_steps, now, manifest->epochs.len, true
	};
	uint64_t max_bytes = db_rollup_most_bytes(store);

	for (size_t at = 0; at < manifest->epochs.len; at++) {
		const struct db_epoch *epoch = &manifest->epochs.at[at];

		if (level_due(&p, epoch) > epoch->level && !is_avoided(&p, epoch)) {
			out->level = level_due(&p, epoch);
			gather(&p, at, max_bytes, out);
			return true;
		}
	}
	if (!db_is_crowded(store))
		return false;
	p.by_age = false;
	p.eligible = db_old_epochs(store);
	size_t chosen = choose_by_size(&p);

	if (chosen == SIZE_MAX)
		return false;
	out->level = manifest->epochs.at[chosen].level + 1;
	gather(&p, chosen, max_bytes, out);
	return true;
}

/* Deletes the first `count` epochs, and those that ended before `cutoff`. */
static struct error *drop(struct db_store *store, size_t count, int64_t cutoff)
{
	struct db_manifest next = db_manifest_without_epochs(&store->manifest);

	for (size_t at = count; at < store->manifest.epochs.len; at++) {
		const struct db_epoch *epoch = &store->manifest.epochs.at[at];

		if (epoch->end + db_clock_stepped_since(&store->clock_steps, epoch) >= cutoff)
			vec_add(&next.epochs, *epoch);
	}
	if (next.epochs.len == store->manifest.epochs.len) {
		db_manifest_release(&next);
		return NULL;
	}
	TRY(db_store_commit(store, &next));
	return db_store_sweep(store, count > 0);
}

struct error *db_expire(struct db_store *store, int64_t cutoff)
{
	return drop(store, 0, cutoff);
}

bool db_is_crowded(struct db_store *store)
{
	return db_quota_used(&store->quota) > db_quota_soft_limit(&store->quota);
}

bool db_yield_summaries(struct db_store *store)
{
	return faccessat(store->dir, DB_SUMMARIES, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	       !failed(tree_remove(store->dir, DB_SUMMARIES) ?: db_store_sweep(store, false));
}

bool db_make_room(struct db_store *store)
{
	uint64_t before = db_quota_used(&store->quota);

	if (!failed(db_store_sweep(store, true)) &&
	    db_quota_used(&store->quota) + db_disk_size(1) <= before)
		return true;
	return store->manifest.epochs.len && !failed(drop(store, 1, INT64_MIN));
}
