#include "libdb/write/sealing.h"

#include "libbase/clock.h"
#include "libdb/images/images.h"

/* For a context, an image or a string. */
#define MEMORY_PER_ENTRY 160

void db_log_extend(struct db_log_extent *log, const struct db_tables *tables)
{
	const struct db_slice *slice = tables->slices.at;
	size_t entries = tables->contexts.len + tables->images.len + strpool_size(&tables->strings);

	/* Frames that several slices share are counted for each. */
	log->memory += tables->frames.len * DB_MEMORY_PER_FRAME + entries * MEMORY_PER_ENTRY;
	log->age += slice->covered;
	log->ends_hour = slice->start / HOUR != slice->end / HOUR;
}

uint64_t db_seal_memory(const struct db_log_extent *log)
{
	return log->size + log->memory;
}

bool db_log_is_full(const struct db_log_extent *log, struct db_quota *quota)
{
	return log->size >= db_quota_share(quota, DB_SHARE_LOG) ||
	       (quota->seal_memory && db_seal_memory(log) >= quota->seal_memory);
}

/* Only epochs can be rolled up or expired, so short limits need short logs. */
static int64_t longest_log(const struct db_limits *limits)
{
	return MIN(MIN(limits->keep ? limits->keep / 4 : HOUR, HOUR),
		   limits->keep_detail ? limits->keep_detail : HOUR);
}

/* Old images can be deleted only right after a seal, because the log's rows need their names. */
static bool has_images_to_delete(struct db_quota *quota, uint64_t images_kept)
{
	uint64_t size = db_images_size(quota);
	uint64_t share = db_quota_share(quota, DB_SHARE_IMAGES_KEPT);

	return size > share && size > images_kept + share / 4;
}

bool db_seal_is_due(const struct db_log_extent *log, struct db_quota *quota,
		    const struct db_limits *limits, uint64_t images_kept)
{
	return db_log_is_full(log, quota) || log->ends_hour || log->age >= longest_log(limits) ||
	       has_images_to_delete(quota, images_kept);
}
