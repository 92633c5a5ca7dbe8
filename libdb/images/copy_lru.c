#include "libdb/images/copy_lru.h"

#include <math.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/images/images.h"

#define HEAT "heat" /* a varint, valid as of the file's modification time */
#define HALF_LIFE (WEEK)
#define BUDGET_WITHOUT_CAP (UINT64_C(1) << 30)
/* So that two images of about the same heat do not keep displacing each other. */
#define MUCH_HOTTER 2

struct account {
	char id[DB_ID_TEXT];
	double heat;
	int64_t as_of;
	double refused_at; /* its heat when it was last refused a copy, or lost one */
	uint64_t bytes;
	bool is_unsaved;
};

/* Guarded by the quota's images_lock. */
struct db_copy_lru {
	struct db_quota *quota;
	SET(struct account) accounts;
	uint64_t admitted; /* bytes that are claimed and not settled yet */
};

static void cool(struct account *account, int64_t now)
{
	if (now > account->as_of)
		account->heat *= exp2((double)(account->as_of - now) / (double)HALF_LIFE);
	account->as_of = now;
}

static struct account *account_of(struct db_copy_lru *copy_lru, const char *id)
{
	struct account key = { 0 };

	snprintf(key.id, sizeof(key.id), "%s", id);
	uint32_t at = set_find_or_add(&copy_lru->accounts, &key, sizeof(key.id));

	return &copy_lru->accounts.at[at];
}

static void measure(struct db_copy_lru *copy_lru, struct account *account)
{
	uint64_t bytes = db_image_measure(copy_lru->quota->dir, account->id).copies;

	db_quota_count_copies(copy_lru->quota, (int64_t)(bytes - account->bytes));
	account->bytes = bytes;
}

static void load_heat(int db, struct account *account)
{
	scoped(free_pointer) char *path = eformat("images/%s/" HEAT, account->id);
	scoped(buf_release) struct buf bytes = { 0 };
	struct stat st;

	if (failed(file_read(db, path, 16, &bytes)) || fstatat(db, path, &st, 0) != 0)
		return;
	struct cursor c = cursor_of(&bytes);

	account->heat = (double)cursor_varint(&c);
	account->as_of = timespec_ns(st.st_mtim);
}

/* Also touches the directory, whose modification time shows when the image was last sampled. */
static void save_heat(int db, struct account *account)
{
	scoped(free_pointer) char *path = eformat("images/%s", account->id);
	scoped(buf_release) struct buf bytes = { 0 };
	scoped(fd_close) int dir = -1;

	account->is_unsaved = false;
	if (failed(dir_open(db, path, &dir)))
		return;
	futimens(dir, NULL);
	scoped(fd_close) int fd =
		account->bytes
			? openat(dir, HEAT, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, FILE_MODE)
			: -1;

	buf_varint(&bytes, (uint64_t)ceil(account->heat));
	if (fd >= 0)
		error_free(fd_write_all(fd, bytes.data, bytes.len));
}

static void review(struct db_copy_lru *copy_lru, bool is_first)
{
	scoped(texts_release) struct texts ids = { 0 };
	scoped(fd_close) int images = -1;

	pthread_mutex_lock(&copy_lru->quota->images_lock);
	struct db_copy_lru old = *copy_lru;

	memset(&copy_lru->accounts, 0, sizeof(copy_lru->accounts));
	if (!failed(dir_open(copy_lru->quota->dir, "images", &images)))
		error_free(dir_list(images, &ids));
	vec_each(id, &ids) {
		struct account *account = account_of(copy_lru, *id);

		*account = *account_of(&old, *id);
		if (is_first)
			db_image_remove(copy_lru->quota->dir, *id, DB_IMAGE_DRAFTS);
		account->bytes = db_image_measure(copy_lru->quota->dir, *id).copies;
		if (account->bytes && !account->as_of)
			load_heat(copy_lru->quota->dir, account);
	}
	set_release(&old.accounts);
	pthread_mutex_unlock(&copy_lru->quota->images_lock);
}

void db_copy_lru_review(struct db_copy_lru *copy_lru)
{
	review(copy_lru, false);
}

struct db_copy_lru *db_copy_lru_open(struct db_quota *quota)
{
	struct db_copy_lru *copy_lru = ecalloc(1, sizeof(*copy_lru));

	copy_lru->quota = quota;
	review(copy_lru, true);
	return copy_lru;
}

void db_copy_lru_close(struct db_copy_lru *copy_lru)
{
	set_release(&copy_lru->accounts);
	free(copy_lru);
}

struct db_quota *db_copy_lru_quota(const struct db_copy_lru *copy_lru)
{
	return copy_lru->quota;
}

uint64_t db_copy_lru_budget(struct db_copy_lru *copy_lru)
{
	uint64_t share = db_quota_share(copy_lru->quota, DB_SHARE_COPIES);

	return share == UINT64_MAX ? BUDGET_WITHOUT_CAP : share;
}

bool db_copy_lru_warm(struct db_copy_lru *copy_lru, const char *id, uint64_t samples)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	struct account *account = account_of(copy_lru, id);

	cool(account, clock_wall());
	account->heat += (double)samples;
	account->is_unsaved = true;
	bool deserves = !account->bytes && account->heat > MUCH_HOTTER * account->refused_at;

	if (deserves)
		account->refused_at = account->heat;
	pthread_mutex_unlock(&copy_lru->quota->images_lock);
	return deserves;
}

static uint64_t excess(uint64_t amount, uint64_t limit)
{
	return amount - MIN(amount, limit);
}

/* How much of the last tenth of the file system would be in use after writing `bytes`. */
static uint64_t disk_shortage(const struct db_copy_lru *copy_lru, uint64_t bytes)
{
	struct statvfs fs;

	if (fstatvfs(copy_lru->quota->dir, &fs) != 0 || !fs.f_blocks)
		return 0;
	return excess(bytes + (uint64_t)fs.f_blocks / 10 * fs.f_frsize,
		      (uint64_t)fs.f_bavail * fs.f_frsize);
}

static uint64_t shortage(struct db_copy_lru *copy_lru, uint64_t bytes)
{
	struct db_quota *quota = copy_lru->quota;
	uint64_t more = copy_lru->admitted + bytes;
	uint64_t over_budget = excess(quota->images_used + quota->copies_used + more,
				      db_copy_lru_budget(copy_lru));
	/* A copy must never be the reason that samples are rolled up. */
	uint64_t crowding =
		bytes ? excess(db_quota_used(quota) + bytes, db_quota_soft_limit(quota)) : 0;
	uint64_t on_disk = disk_shortage(copy_lru, more);

	return MAX(MAX(over_budget, crowding), on_disk);
}

static int coldest_first(const void *left, const void *right)
{
	return COMPARE((*(struct account *const *)left)->heat,
		       (*(struct account *const *)right)->heat);
}

struct ranking {
	struct account **at;
	size_t len, cap;
	uint64_t bytes;
};

/* Returns the images that have copies and less heat than `below`, coldest first. */
static struct ranking rank(struct db_copy_lru *copy_lru, double below)
{
	struct ranking ranking = { 0 };
	int64_t now = clock_wall();

	vec_each(account, &copy_lru->accounts) {
		cool(account, now);
		if (account->bytes && account->heat < below) {
			vec_add(&ranking, account);
			ranking.bytes += account->bytes;
		}
	}
	vec_sort(&ranking, coldest_first);
	return ranking;
}

static bool evict(struct db_copy_lru *copy_lru, const struct ranking *ranking, uint64_t bytes)
{
	uint64_t freed = 0;

	for (size_t i = 0; i < ranking->len && freed < bytes; i++) {
		struct account *account = ranking->at[i];
		uint64_t had = account->bytes;

		db_image_remove(copy_lru->quota->dir, account->id, DB_IMAGE_COPIES);
		measure(copy_lru, account);
		account->refused_at = account->heat;
		freed += had - MIN(had, account->bytes);
	}
	return freed > 0;
}

static bool claim(struct db_copy_lru *copy_lru, uint64_t bytes)
{
	bool granted = !failed(db_quota_claim(copy_lru->quota, bytes));

	copy_lru->admitted += granted ? bytes : 0;
	return granted;
}

bool db_copy_lru_has_room(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	scoped(vec_free) struct ranking colder =
		rank(copy_lru, account_of(copy_lru, id)->heat / MUCH_HOTTER);
	bool has_room = colder.bytes >= shortage(copy_lru, bytes);

	pthread_mutex_unlock(&copy_lru->quota->images_lock);
	return has_room;
}

bool db_copy_lru_admit(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	double heat = account_of(copy_lru, id)->heat;
	uint64_t missing = shortage(copy_lru, bytes);

	if (missing) {
		scoped(vec_free) struct ranking colder = rank(copy_lru, heat / MUCH_HOTTER);

		if (colder.bytes >= missing && evict(copy_lru, &colder, missing))
			missing = shortage(copy_lru, bytes);
	}
	bool granted = !missing && claim(copy_lru, bytes);

	pthread_mutex_unlock(&copy_lru->quota->images_lock);
	return granted;
}

bool db_copy_lru_borrow(struct db_copy_lru *copy_lru, uint64_t bytes)
{
	struct db_quota *quota = copy_lru->quota;

	pthread_mutex_lock(&quota->images_lock);
	bool granted = !disk_shortage(copy_lru, bytes) &&
		       db_quota_used(quota) + bytes <= db_quota_soft_limit(quota) &&
		       claim(copy_lru, bytes);

	pthread_mutex_unlock(&quota->images_lock);
	return granted;
}

void db_copy_lru_settle(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	copy_lru->admitted -= bytes;
	db_quota_settle(copy_lru->quota, bytes, false);
	measure(copy_lru, account_of(copy_lru, id));
	pthread_mutex_unlock(&copy_lru->quota->images_lock);
}

bool db_copy_lru_yield(struct db_copy_lru *copy_lru, uint64_t bytes)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	scoped(vec_free) struct ranking all = rank(copy_lru, HUGE_VAL);
	bool any = evict(copy_lru, &all, bytes);

	pthread_mutex_unlock(&copy_lru->quota->images_lock);
	return any;
}

void db_copy_lru_save(struct db_copy_lru *copy_lru)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	scoped(vec_free) struct ranking all = rank(copy_lru, HUGE_VAL);

	evict(copy_lru, &all, shortage(copy_lru, 0));
	vec_each(account, &copy_lru->accounts) {
		if (account->is_unsaved)
			save_heat(copy_lru->quota->dir, account);
	}
	pthread_mutex_unlock(&copy_lru->quota->images_lock);
}

void db_copy_lru_list(struct db_copy_lru *copy_lru, struct texts *ids)
{
	pthread_mutex_lock(&copy_lru->quota->images_lock);
	scoped(vec_free) struct ranking all = rank(copy_lru, HUGE_VAL);

	vec_each(account, &all)
		texts_add(ids, "%s", (*account)->id);
	pthread_mutex_unlock(&copy_lru->quota->images_lock);
}
