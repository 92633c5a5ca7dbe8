#include "libdb/read/summary.h"

const char *const db_summary_files[DB_SUMMARY_COUNT] = {
	[DB_SUMMARY_FUNCTIONS] = "summary-functions",
	[DB_SUMMARY_SLICES] = "summary-slices",
};

struct error *db_segment_open_summary(int dir, uint64_t number, enum db_summary kind,
				      struct db_segment *out)
{
	TRY(db_segment_open_file(dir, number, db_summary_files[kind], out));
	out->has_symbols = true;
	return NULL;
}
