/* The account of a database's size. Every write first claims its room here, which is what makes
 * the cap hard. Any thread may call these. */
#pragma once

#include <errno.h>
#include <pthread.h>

#include "libbase/intmap.h"
#include "libdb/format/manifest.h"

#define DIRECTORY_ENTRY 256 /* the bytes that a new name is taken to need */

#define DB_SMALLEST_CAP (UINT64_C(1) << 20)
/* As a default for the cap: see db_default_cap(). */
#define DB_CAP_BY_MACHINE UINT64_MAX
/* The errnum of a claim that the cap refuses. No file operation here fails with it. */
#define DB_OVER_CAP E2BIG

/* The uses that get a share of the cap. The shares overlap; quota.c has their sizes. */
enum db_share {
	DB_SHARE_HEADROOM,	/* kept free for the log, its sealing, and one roll-up */
	DB_SHARE_LOG,		/* the log is sealed at this size */
	DB_SHARE_ROLLUP,	/* the epochs that one roll-up reads */
	DB_SHARE_NEWEST_EPOCHS, /* these are not deleted just because images crowd the cap */
	DB_SHARE_SAMPLE_FILES,	/* the first blocks of one epoch's sample files */
	DB_SHARE_TIMELINE,
	DB_SHARE_IMAGES,	     /* symbols and unwind tables; past it, no symbols are stored */
	DB_SHARE_IMAGES_WITH_TABLES, /* past it, no unwind tables are stored */
	DB_SHARE_IMAGES_KEPT,	     /* past it, the images that nothing maps are deleted */
	DB_SHARE_PLAIN_SYMBOLS,	     /* one image's names are deflated if they take more */
	DB_SHARE_ID_CACHE,
	DB_SHARE_COPIES,
	DB_SHARE_COPIES_WHEN_CROWDED, /* copies shrink to this before samples lose detail */
	DB_SHARE_COPIES_YIELDED,      /* what copies give up at a time when samples find no room */
};

/* All zeroes has no cap. */
struct db_quota {
	int dir; /* the database's directory; borrowed */
	pthread_mutex_t lock;
	uint64_t cap;
	uint64_t used;	  /* includes `claimed` */
	uint64_t claimed; /* bytes claimed, and perhaps not written yet */
	/* What the next seal and roll-up may take; 0 for no limit. Only the writer uses these. */
	uint64_t seal_memory, rollup_memory;

	/* Guards images/ and the two sizes below. Take it before `lock`. */
	pthread_mutex_t images_lock;
	uint64_t images_used; /* without the copies */
	uint64_t copies_used;

	/* Guards `pins`, and is never held during disk I/O. Adding a pin needs images_lock too. */
	pthread_mutex_t pins_lock;
	struct intmap pins;
};

/* Returns the cap that suits this machine, for a database in `dir` that takes `used` bytes. */
uint64_t db_default_cap(int dir, uint64_t used);
/* The same for any machine, with the size of its file system and the free bytes there. */
uint64_t db_cap_for(size_t cpus, uint64_t disk, uint64_t available, uint64_t used);

MUST_USE struct error *db_quota_claim(struct db_quota *quota, uint64_t bytes);
/* Ends a claim, after the write. */
void db_quota_settle(struct db_quota *quota, uint64_t bytes, bool written);
/* Calls file_create() after claiming room for the file. */
MUST_USE struct error *db_quota_create(struct db_quota *quota, int dir, const char *name,
				       const struct buf *bytes);
uint64_t db_quota_used(struct db_quota *quota);
/* Returns the most bytes that may be used while leaving room for the log, its sealing, and one
 * roll-up. */
uint64_t db_quota_soft_limit(struct db_quota *quota);
/* Records that the copies have grown or shrunk. Call with images_lock held. */
void db_quota_count_copies(struct db_quota *quota, int64_t change);
/* The most bytes that this use may take. Without a cap, it may be UINT64_MAX. */
uint64_t db_quota_share(struct db_quota *quota, enum db_share share);

/* Returns the bytes that a file of this size takes on a typical file system. */
static inline uint64_t db_disk_size(uint64_t size)
{
	return (size + 4095) / 4096 * 4096;
}
