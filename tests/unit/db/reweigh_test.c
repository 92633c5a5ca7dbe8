/* Tests the correction of stored sample weights, both in the log and in sealed epochs. */
#include "tests/unit/db/db_rig.h"

#define FULL_PERIOD (SECOND / 99)

/* Stores a slice of 10 samples that weigh what they would at 99 Hz. */
static void append(struct db_rig *rig, const char *name, struct db_event_stats stats,
		   uint32_t flags)
{
	scoped(db_batch_release) struct db_batch batch = { 0 };
	struct db_tables *tables = &batch.tables;

	stats.event = strpool_add(&tables->strings, name);
	stats.samples = 10;
	stats.cpu_ns = stats.weight = 10 * FULL_PERIOD;
	set_intern(&tables->setups, (&(struct db_setup){ .cpus = 1, .flags = flags }));
	set_intern(&tables->images, &(struct db_image){ .kind = DB_IMAGE_UNKNOWN });
	set_intern(&tables->contexts, &(struct db_context){ .event = stats.event });
	vec_add(&tables->slices, { .start = RIG_START, .end = RIG_START + 1, .covered = 1 });
	vec_add(&tables->event_stats, stats);
	vec_add(&batch.rows, { .samples = stats.samples, .weight = stats.weight });
	CHECK_OK(db_append(&rig->writer, &batch));
}

static struct db_event_stats read_back(const char *path)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(db_segment_release) struct db_segment segment = { 0 };
	struct db_image_reader reader;

	CHECK_OK(db_snapshot_open(path, DB_EVERYTHING, &snapshot));
	CHECK_OK(db_snapshot_open_segment(snapshot, db_snapshot_segment_count(snapshot) - 1,
					  &segment));
	CHECK_OK(db_segment_open_image(&segment, 0, false, &reader));
	CHECK_EQ(row_reader_next(&reader.rows), true);
	CHECK_EQ(reader.rows.row.weight, segment.tables.event_stats.at->weight);
	CHECK_OK(db_segment_close_image(&segment, 0, &reader));
	return *segment.tables.event_stats.at;
}

TEST(stored_weights_are_corrected_in_the_log_and_once_sealed)
{
	const uint32_t time = DB_EVENT_TIME;
	const uint32_t cycles = DB_EVENT_CYCLES;
	const struct {
		const char *event;
		struct db_event_stats stats;
		uint32_t setup;
		uint64_t weight, cpu_ns; /* of a sample */
	} cases[] = {
		{ "cpu-clock", { .frequency = 99, .flags = time }, 0, FULL_PERIOD, FULL_PERIOD },
		{ "cpu-clock", { .frequency = 49, .flags = time }, 0, SECOND / 49, SECOND / 49 },
		{ "task-clock", { .period = SECOND, .flags = time }, 0, SECOND, SECOND },
		{ "cpu-clock",
		  { .frequency = 1, .flags = time | DB_EVENT_WEIGHED },
		  0,
		  FULL_PERIOD,
		  FULL_PERIOD },
		{ "cpu-clock",
		  { .frequency = 1, .flags = time },
		  DB_IMPORTED,
		  FULL_PERIOD,
		  FULL_PERIOD },
		{ "off-cpu", { .frequency = 1, .flags = time }, 0, FULL_PERIOD, FULL_PERIOD },
		{ "cycles", { .frequency = 1, .flags = cycles }, 0, FULL_PERIOD, FULL_PERIOD },
		{ "cycles", { .frequency = 99, .flags = cycles }, DB_USER_ONLY, FULL_PERIOD, 0 },
	};
	scoped(rig_close) struct db_rig rig = rig_open();

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		append(&rig, cases[i].event, cases[i].stats, cases[i].setup);
		for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
			struct db_event_stats stats = read_back(rig.path);

			CHECK_EQ(stats.weight, 10 * cases[i].weight);
			CHECK_EQ(stats.cpu_ns, 10 * cases[i].cpu_ns);
			CHECK_OK(db_seal(&rig.writer, true));
		}
	}
}
