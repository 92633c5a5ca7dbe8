#include "daemon/store/forecast.h"

#include "libbase/clock.h"

/* The size of a shorter epoch is mostly that of its files' first blocks. */
#define MIN_MEASURED_TIME (10 * MINUTE)

static double time_in(double bytes, struct growth growth)
{
	return bytes * (double)growth.time / (double)MAX(growth.bytes, 1);
}

int64_t forecast_retention(const struct db_manifest *manifest, struct growth log,
			   struct db_limits limits)
{
	struct growth levels[DB_LEVEL_COUNT] = { 0 };
	struct growth *fine = &levels[DB_LEVEL_SEALED];

	vec_each(epoch, &manifest->epochs) {
		if (epoch->run == DB_DAEMON_RUN && epoch->level < DB_LEVEL_COUNT) {
			levels[epoch->level].bytes += epoch->bytes;
			levels[epoch->level].time += epoch->end - epoch->start;
		}
	}
	if (fine->time < MIN_MEASURED_TIME)
		*fine = log;
	if (!fine->time || !limits.max_size)
		return 0;
	/* The newest quarter of the cap stays in detail, and a third is for images and for work. */
	double cap = (double)limits.max_size;
	double old = 0;

	for (size_t level = 0; level < DB_LEVEL_COUNT; level++)
		old = MAX(old, time_in(cap - cap / 4 - cap / 3, levels[level]));
	double total = time_in(cap / 4, *fine) + old;

	return total < (double)limits.keep ? (int64_t)total : limits.keep;
}
