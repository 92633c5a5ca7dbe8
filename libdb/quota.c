#include "libdb/quota.h"

#include <sys/statvfs.h>

#include "libbase/os/cpus.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

/* Room for what is written without a claim: a second manifest, and new directories. */
#define RESERVE (96 << 10)

#define LEAST_DEFAULT (UINT64_C(2) << 30)
/* A week of a busy CPU in full detail, and the months before it. */
#define DEFAULT_PER_CPU (UINT64_C(384) << 20)

/* Each use gets the cap divided by `divisor`, but no more than `max` unless that is 0. */
static const struct share {
	uint64_t divisor, max;
} shares[] = {
	[DB_SHARE_HEADROOM] = { 3, 160 << 20 },
	[DB_SHARE_LOG] = { 16, 16 << 20 }, /* sealing holds the whole log in memory */
	[DB_SHARE_ROLLUP] = { 8, 48 << 20 },
	[DB_SHARE_NEWEST_EPOCHS] = { 4, 0 },
	[DB_SHARE_SAMPLE_FILES] = { 32, 0 },
	[DB_SHARE_TIMELINE] = { 4, 0 },
	[DB_SHARE_IMAGES] = { 2, 0 },
	[DB_SHARE_IMAGES_WITH_TABLES] = { 4, 0 },
	[DB_SHARE_IMAGES_KEPT] = { 4, 256 << 20 },
	[DB_SHARE_PLAIN_SYMBOLS] = { 256, 0 },
	[DB_SHARE_ID_CACHE] = { 256, 0 },
	[DB_SHARE_COPIES] = { 2, 0 },
	[DB_SHARE_COPIES_WHEN_CROWDED] = { 8, 0 },
	[DB_SHARE_COPIES_YIELDED] = { 32, 32 << 20 },
};

uint64_t db_cap_for(size_t cpus, uint64_t disk, uint64_t available, uint64_t used)
{
	uint64_t room = MIN(disk / 10, used + available / 2);

	/* History must not be deleted because the machine has lost CPUs, or its disk has filled. */
	return MAX(MAX(LEAST_DEFAULT, used), MIN(cpus * DEFAULT_PER_CPU, room));
}

uint64_t db_default_cap(int dir, uint64_t used)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	struct statvfs fs;

	if (failed(cpus_online(&cpus)) || fstatvfs(dir, &fs) != 0)
		return db_cap_for(0, 0, 0, used);
	return db_cap_for(cpus.len, (uint64_t)fs.f_blocks * fs.f_frsize,
			  (uint64_t)fs.f_bavail * fs.f_frsize, used);
}

struct error *db_quota_claim(struct db_quota *quota, uint64_t bytes)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t cap = quota->cap;
	bool fits = !cap || quota->used + bytes + RESERVE + cap / 1024 <= cap;

	quota->used += fits ? bytes : 0;
	quota->claimed += fits ? bytes : 0;
	pthread_mutex_unlock(&quota->lock);
	if (fits)
		return NULL;
	struct error *err = error_failed("the cap of %s leaves no room", show_bytes(cap).text);

	err->errnum = DB_OVER_CAP;
	return error_remedy(err, "raise --max-size");
}

void db_quota_settle(struct db_quota *quota, uint64_t bytes, bool written)
{
	pthread_mutex_lock(&quota->lock);
	quota->claimed -= bytes;
	quota->used -= written ? 0 : bytes;
	pthread_mutex_unlock(&quota->lock);
}

struct error *db_quota_create(struct db_quota *quota, int dir, const char *name,
			      const struct buf *bytes)
{
	uint64_t size = db_disk_size(bytes->len) + DIRECTORY_ENTRY;

	TRY(db_quota_claim(quota, size));
	struct error *err = file_create(dir, name, bytes);

	db_quota_settle(quota, size, !err);
	return err;
}

uint64_t db_quota_used(struct db_quota *quota)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t used = quota->used;

	pthread_mutex_unlock(&quota->lock);
	return used;
}

static uint64_t part_of_cap(struct db_quota *quota, uint64_t divisor)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t part = quota->cap ? quota->cap / divisor : UINT64_MAX;

	pthread_mutex_unlock(&quota->lock);
	return part;
}

uint64_t db_quota_share(struct db_quota *quota, enum db_share share)
{
	uint64_t part = part_of_cap(quota, shares[share].divisor);

	return shares[share].max ? MIN(part, shares[share].max) : part;
}

uint64_t db_quota_soft_limit(struct db_quota *quota)
{
	return part_of_cap(quota, 1) - db_quota_share(quota, DB_SHARE_HEADROOM);
}

void db_quota_count_copies(struct db_quota *quota, int64_t change)
{
	change = MAX(change, -(int64_t)quota->copies_used);
	quota->copies_used += (uint64_t)change;
	pthread_mutex_lock(&quota->lock);
	quota->used += (uint64_t)change;
	pthread_mutex_unlock(&quota->lock);
}
