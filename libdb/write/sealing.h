/* The rules for when the live log is sealed into an epoch. */
#pragma once

#include "libdb/format/tables.h"
#include "libdb/quota.h"

/* What the live log holds. */
struct db_log_extent {
	uint64_t size;	 /* in bytes */
	uint64_t memory; /* what sealing its decoded tables may take, besides `size` */
	int64_t age;	 /* the time that its slices cover */
	bool ends_hour;	 /* its last slice reaches the end of an hour of the wall clock */
};

/* Adds a slice that the log has taken. */
void db_log_extend(struct db_log_extent *log, const struct db_tables *tables);
/* Whether the log must be sealed before it takes another slice. */
bool db_log_is_full(const struct db_log_extent *log, struct db_quota *quota);
/* Whether a writer that keeps limits should seal now. `images_kept` is the size of images/ after
 * the last seal. */
bool db_seal_is_due(const struct db_log_extent *log, struct db_quota *quota,
		    const struct db_limits *limits, uint64_t images_kept);
/* Returns about how many bytes of memory it takes to seal the log. */
uint64_t db_seal_memory(const struct db_log_extent *log);
