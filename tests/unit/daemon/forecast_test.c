/* Tests the forecast of how much history fits under the size cap. */
#include "daemon/store/forecast.h"
#include "libbase/clock.h"
#include "tests/unit/test.h"

#define MB (UINT64_C(1) << 20)

static void add_epoch(struct db_manifest *manifest, enum db_level level, int64_t time,
		      uint64_t bytes)
{
	vec_add(&manifest->epochs, { .level = level, .end = time, .bytes = bytes });
}

TEST(the_forecast_follows_the_growth_that_was_seen)
{
	const struct db_limits limits = { .keep = 90 * DAY, .max_size = 1200 * MB };
	const struct growth log = { 4 * MB, HOUR };
	scoped(db_manifest_release) struct db_manifest manifest = { 0 };

	CHECK_EQ(forecast_retention(&manifest, (struct growth){ 0 }, limits), 0);
	CHECK_EQ(forecast_retention(&manifest, log, limits), 800 / 4 * HOUR);
	add_epoch(&manifest, DB_LEVEL_SEALED, SECOND, MB); /* too short to extrapolate from */
	CHECK_EQ(forecast_retention(&manifest, log, limits), 800 / 4 * HOUR);
	add_epoch(&manifest, DB_LEVEL_SEALED, HOUR - SECOND, MB);
	CHECK_EQ(forecast_retention(&manifest, log, limits), 800 / 2 * HOUR);
	add_epoch(&manifest, DB_LEVEL_10_MINUTES, DAY, 10 * MB);
	CHECK_EQ(forecast_retention(&manifest, log, limits), 300 / 2 * HOUR + 500 / 10 * DAY);
	add_epoch(&manifest, DB_LEVEL_HOURS, DAY, MB);
	CHECK_EQ(forecast_retention(&manifest, log, limits), limits.keep);
}
