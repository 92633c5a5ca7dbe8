#include "libdb/images/copy_lru.h"

#include <math.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/images/images.h"

#define HEAT "heat" /* a varint; the file's modification time says as of when */
#define HALF_LIFE (7 * DAY)
#define BUDGET_WITHOUT_CAP (UINT64_C(1) << 30)
/* So that two images of about the same heat do not keep displacing each other. */
#define MUCH_HOTTER 2

struct account {
	char id[DB_ID_TEXT];
	double heat;
	int64_t as_of;
	double refused_at; /* its heat then */
	uint64_t bytes;
	bool is_unsaved;
};

/* The space's images_lock guards it. */
struct db_ledger {
	struct db_space *space;
	SET(struct account) accounts;
	uint64_t admitted; /* and not settled yet */
};

static void cool(struct account *account, int64_t now)
{
	if (now > account->as_of)
		account->heat *= exp2((double)(account->as_of - now) / (double)HALF_LIFE);
	account->as_of = now;
}

static struct account *account_of(struct db_ledger *ledger, const char *id)
{
	struct account key = { 0 };

	snprintf(key.id, sizeof(key.id), "%s", id);
	uint32_t at = set_place(&ledger->accounts, &key, sizeof(key.id));

	return &ledger->accounts.at[at];
}

static void measure(struct db_ledger *ledger, struct account *account)
{
	uint64_t bytes = db_image_measure(ledger->space->dir, account->id).copies;

	db_space_count_copies(ledger->space, (int64_t)(bytes - account->bytes));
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

/* The directory's own time tells how long the image has gone without samples. */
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

static void review(struct db_ledger *ledger, bool is_first)
{
	scoped(texts_release) struct texts ids = { 0 };
	scoped(fd_close) int images = -1;

	pthread_mutex_lock(&ledger->space->images_lock);
	struct db_ledger old = *ledger;

	memset(&ledger->accounts, 0, sizeof(ledger->accounts));
	if (!failed(dir_open(ledger->space->dir, "images", &images)))
		error_free(dir_list(images, &ids));
	vec_each(id, &ids) {
		struct account *account = account_of(ledger, *id);

		*account = *account_of(&old, *id);
		if (is_first)
			db_image_remove(ledger->space->dir, *id, DB_IMAGE_DRAFTS);
		account->bytes = db_image_measure(ledger->space->dir, *id).copies;
		if (account->bytes && !account->as_of)
			load_heat(ledger->space->dir, account);
	}
	set_release(&old.accounts);
	pthread_mutex_unlock(&ledger->space->images_lock);
}

void db_ledger_review(struct db_ledger *ledger)
{
	review(ledger, false);
}

struct db_ledger *db_ledger_open(struct db_space *space)
{
	struct db_ledger *ledger = ecalloc(1, sizeof(*ledger));

	ledger->space = space;
	review(ledger, true);
	return ledger;
}

void db_ledger_close(struct db_ledger *ledger)
{
	set_release(&ledger->accounts);
	free(ledger);
}

struct db_space *db_ledger_space(const struct db_ledger *ledger)
{
	return ledger->space;
}

uint64_t db_ledger_budget(struct db_ledger *ledger)
{
	uint64_t half = db_space_part(ledger->space, 2, UINT64_MAX);

	return half == UINT64_MAX ? BUDGET_WITHOUT_CAP : half;
}

bool db_ledger_warm(struct db_ledger *ledger, const char *id, uint64_t samples)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	struct account *account = account_of(ledger, id);

	cool(account, clock_wall());
	account->heat += (double)samples;
	account->is_unsaved = true;
	bool deserves = !account->bytes && account->heat > MUCH_HOTTER * account->refused_at;

	if (deserves)
		account->refused_at = account->heat;
	pthread_mutex_unlock(&ledger->space->images_lock);
	return deserves;
}

static uint64_t excess(uint64_t amount, uint64_t limit)
{
	return amount - MIN(amount, limit);
}

/* How much of the last tenth of the file system would be in use after writing `bytes`. */
static uint64_t disk_shortage(const struct db_ledger *ledger, uint64_t bytes)
{
	struct statvfs fs;

	if (fstatvfs(ledger->space->dir, &fs) != 0 || !fs.f_blocks)
		return 0;
	return excess(bytes + (uint64_t)fs.f_blocks / 10 * fs.f_frsize,
		      (uint64_t)fs.f_bavail * fs.f_frsize);
}

static uint64_t shortage(struct db_ledger *ledger, uint64_t bytes)
{
	struct db_space *space = ledger->space;
	uint64_t more = ledger->admitted + bytes;
	uint64_t over_budget =
		excess(space->images_used + space->copies_used + more, db_ledger_budget(ledger));
	/* A copy must never be the reason that samples are rolled up. */
	uint64_t crowding =
		bytes ? excess(db_space_used(space) + bytes, db_space_comfort(space)) : 0;
	uint64_t on_disk = disk_shortage(ledger, more);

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

static void ranking_release(struct ranking *ranking)
{
	vec_release(ranking);
}

/* The images that have copies, and less heat than `below`. */
static struct ranking rank(struct db_ledger *ledger, double below)
{
	struct ranking ranking = { 0 };
	int64_t now = clock_wall();

	vec_each(account, &ledger->accounts) {
		cool(account, now);
		if (account->bytes && account->heat < below) {
			vec_add(&ranking, account);
			ranking.bytes += account->bytes;
		}
	}
	vec_sort(&ranking, coldest_first);
	return ranking;
}

static bool evict(struct db_ledger *ledger, const struct ranking *ranking, uint64_t bytes)
{
	uint64_t freed = 0;

	for (size_t i = 0; i < ranking->len && freed < bytes; i++) {
		struct account *account = ranking->at[i];
		uint64_t had = account->bytes;

		db_image_remove(ledger->space->dir, account->id, DB_IMAGE_COPIES);
		measure(ledger, account);
		account->refused_at = account->heat;
		freed += had - MIN(had, account->bytes);
	}
	return freed > 0;
}

static bool claim(struct db_ledger *ledger, uint64_t bytes)
{
	bool granted = !failed(db_space_claim(ledger->space, bytes));

	ledger->admitted += granted ? bytes : 0;
	return granted;
}

bool db_ledger_has_room(struct db_ledger *ledger, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	scoped(ranking_release) struct ranking colder =
		rank(ledger, account_of(ledger, id)->heat / MUCH_HOTTER);
	bool has_room = colder.bytes >= shortage(ledger, bytes);

	pthread_mutex_unlock(&ledger->space->images_lock);
	return has_room;
}

bool db_ledger_admit(struct db_ledger *ledger, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	double heat = account_of(ledger, id)->heat;
	uint64_t missing = shortage(ledger, bytes);

	if (missing) {
		scoped(ranking_release) struct ranking colder = rank(ledger, heat / MUCH_HOTTER);

		if (colder.bytes >= missing && evict(ledger, &colder, missing))
			missing = shortage(ledger, bytes);
	}
	bool granted = !missing && claim(ledger, bytes);

	pthread_mutex_unlock(&ledger->space->images_lock);
	return granted;
}

bool db_ledger_borrow(struct db_ledger *ledger, uint64_t bytes)
{
	struct db_space *space = ledger->space;

	pthread_mutex_lock(&space->images_lock);
	bool granted = !disk_shortage(ledger, bytes) &&
		       db_space_used(space) + bytes <= db_space_comfort(space) &&
		       claim(ledger, bytes);

	pthread_mutex_unlock(&space->images_lock);
	return granted;
}

void db_ledger_settle(struct db_ledger *ledger, const char *id, uint64_t bytes)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	ledger->admitted -= bytes;
	db_space_settle(ledger->space, bytes, false);
	measure(ledger, account_of(ledger, id));
	pthread_mutex_unlock(&ledger->space->images_lock);
}

bool db_ledger_yield(struct db_ledger *ledger, uint64_t bytes)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	scoped(ranking_release) struct ranking all = rank(ledger, HUGE_VAL);
	bool any = evict(ledger, &all, bytes);

	pthread_mutex_unlock(&ledger->space->images_lock);
	return any;
}

void db_ledger_save(struct db_ledger *ledger)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	scoped(ranking_release) struct ranking all = rank(ledger, HUGE_VAL);

	evict(ledger, &all, shortage(ledger, 0));
	vec_each(account, &ledger->accounts) {
		if (account->is_unsaved)
			save_heat(ledger->space->dir, account);
	}
	pthread_mutex_unlock(&ledger->space->images_lock);
}

void db_ledger_list(struct db_ledger *ledger, struct texts *ids)
{
	pthread_mutex_lock(&ledger->space->images_lock);
	scoped(ranking_release) struct ranking all = rank(ledger, HUGE_VAL);

	vec_each(account, &all)
		texts_add(ids, "%s", (*account)->id);
	pthread_mutex_unlock(&ledger->space->images_lock);
}
