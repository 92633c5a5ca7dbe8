/* Simulates months of a busy server on a simulated clock, with the daemon's own writer and
 * maintenance. The samples are drawn from a recording. See doc/performance.md. */
#include <linux/perf_event.h>
#include <math.h>
#include <semaphore.h>
#include <stdio.h>

#include "daemon/store/maintenance.h"
#include "daemon/track/tracker.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "libdb/read/path.h"
#include "libdb/read/snapshot.h"

#define RATE 99
#define BUSY 0.8
#define SLICE (10 * SECOND)
#define PEAK (14 * HOUR) /* each day's busiest quarter of an hour starts here */
#define PEAK_LENGTH (15 * MINUTE)
#define IMAGE_BITS 36

/* The simulated disk needs no syncing. */
int fsync(int fd)
{
	return fd < 0 ? -1 : 0;
}

/* The recording's rows. */
struct pool {
	struct db_tables tables;
	SET(struct db_row) rows;
	VEC(uint32_t) samples; /* the row of each sample */
	uint32_t *counts;      /* each row's count in the last draw */
};

struct simulation {
	struct pool with_pids, without_pids;
	struct db_writer writer;
	struct images images;
	struct maintenance maintenance;
	sem_t rolled_up;
	struct aggregator aggregator;
	struct tracker *tracker;
	uint32_t cpus;
	int64_t fine_for;
	bool is_old_day; /* one whole day in long slices, for `repeat` to roll up */
	uint64_t random, samples;
};

static uint64_t next_random(struct simulation *s)
{
	return hash_word(0, ++s->random);
}

/* Maps each entry of `from` to its number in `to`, plus one. 0 means not yet copied. */
struct copier {
	const struct db_tables *from;
	struct db_tables *to;
	uint32_t *images, *contexts, *frames;
};

static struct copier copier_for(const struct db_tables *from, struct db_tables *to)
{
	return (struct copier){ from, to, ecalloc(from->images.len, sizeof(uint32_t)),
				ecalloc(from->contexts.len, sizeof(uint32_t)),
				ecalloc(from->frames.len + 1, sizeof(uint32_t)) };
}

static void copier_release(struct copier *c)
{
	free(c->images);
	free(c->contexts);
	free(c->frames);
}

static uint32_t copy_image(struct copier *c, uint32_t image)
{
	if (!c->images[image])
		c->images[image] = db_copy_image(c->to, c->from, c->from->images.at[image]) + 1;
	return c->images[image] - 1;
}

static uint32_t copy_caller(struct copier *c, uint32_t caller)
{
	if (caller && !c->frames[caller]) {
		struct db_frame frame = c->from->frames.at[caller - 1];

		frame.image = copy_image(c, frame.image);
		frame.caller = copy_caller(c, frame.caller);
		c->frames[caller] = set_intern(&c->to->frames, &frame) + 1;
	}
	return c->frames[caller];
}

static struct db_row copy_row(struct copier *c, const struct db_row *row, bool with_pid)
{
	uint32_t *context = &c->contexts[row->context];
	struct db_context who = c->from->contexts.at[row->context];

	who.pid = with_pid ? who.pid : 0;
	if (!*context)
		*context = db_copy_context(c->to, c->from, who) + 1;
	return (struct db_row){ .address = row->address,
				.image = copy_image(c, row->image),
				.context = *context - 1,
				.caller = copy_caller(c, row->caller) };
}

static struct error *pool_add(struct pool *pool, struct db_segment *segment, bool with_pids)
{
	TRY(db_segment_load_frames(segment));
	scoped(copier_release) struct copier copier = copier_for(&segment->tables, &pool->tables);

	for (uint32_t image = 0; image < segment->tables.images.len; image++) {
		struct db_image_reader reader;

		TRY(db_segment_open_image(segment, image, false, &reader));
		while (row_reader_next(&reader.rows)) {
			struct db_row key = copy_row(&copier, &reader.rows.row, with_pids);
			uint32_t row =
				set_find_or_add(&pool->rows, &key, offsetof(struct db_row, slice));

			pool->rows.at[row].samples += reader.rows.row.samples;
			for (uint64_t i = 0; i < reader.rows.row.samples; i++)
				vec_add(&pool->samples, row);
		}
		TRY(db_segment_close_image(segment, image, &reader));
	}
	pool->counts = erealloc(pool->counts, pool->rows.len, sizeof(*pool->counts));
	return NULL;
}

static struct error *load(struct simulation *s, const char *path)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(fd_close) int db = -1;

	TRY(db_snapshot_open(path, DB_EVERYTHING, &snapshot));
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		scoped(db_segment_release) struct db_segment segment = { 0 };

		TRY(db_snapshot_open_segment(snapshot, i, &segment));
		TRY(pool_add(&s->with_pids, &segment, true));
		TRY(pool_add(&s->without_pids, &segment, false));
	}
	TRY(db_open_directory(path, &db));
	vec_each(image, &s->with_pids.tables.images) {
		const char *id = db_text(&s->with_pids.tables, image->id);
		scoped(symtab_release) struct symtab symbols = { 0 };

		if (*id && !failed(db_image_load_symbols(db, id, &symbols)))
			TRY(db_image_store(&s->writer.store.quota, id, &(struct buf){ 0 },
					   &symbols));
	}
	return s->with_pids.samples.len ? NULL : error_failed("%s has no samples", path);
}

static void draw(struct simulation *s, struct pool *pool, uint64_t samples)
{
	double scale = (double)samples / (double)pool->samples.len;

	memset(pool->counts, 0, pool->rows.len * sizeof(*pool->counts));
	for (uint64_t i = 0; scale < 8 && i < samples; i++)
		pool->counts[pool->samples.at[next_random(s) % pool->samples.len]]++;
	/* With this many samples, a uniform distribution of the same variance is close enough. */
	for (size_t row = 0; scale >= 8 && row < pool->rows.len; row++) {
		double mean = scale * (double)pool->rows.at[row].samples;

		pool->counts[row] =
			(uint32_t)(mean +
				   sqrt(3 * mean) * ((double)(next_random(s) % 2001) / 1000 - 1));
	}
}

static void aggregate(struct pool *pool, struct db_batch *batch)
{
	struct db_tables *tables = &batch->tables;
	scoped(copier_release) struct copier copier = copier_for(&pool->tables, tables);
	struct db_event_stats stats = { .event = strpool_add(&tables->strings, "cpu-clock") };

	for (size_t i = 0; i < pool->rows.len; i++) {
		if (!pool->counts[i])
			continue;
		struct db_row *row =
			vec_add(&batch->rows, copy_row(&copier, &pool->rows.at[i], true));

		stats.samples += row->samples = pool->counts[i];
		stats.weight += row->weight = row->samples * (SECOND / RATE);
	}
	vec_add(&tables->event_stats, stats);
	vec_add(&tables->slices, { 0 });
}

static const struct file_lookup *ignore_file(void *context, struct mapped_file *file)
{
	(void)context;
	(void)file;
	return NULL;
}

static const char *recorded_cgroup(void *context, uint64_t id, uint32_t pid)
{
	const struct db_tables *tables = context;

	(void)id;
	return db_text(tables, tables->contexts.at[pid - 1].cgroup);
}

/* Each context becomes a process that maps every image, as a file whose inode is its number. */
static void start_processes(struct simulation *s)
{
	static const char *const events[] = { "cpu-clock" };
	const struct db_tables *tables = &s->with_pids.tables;

	aggregator_init(&s->aggregator, events, 1);
	s->tracker = tracker_new(&(struct tracker_config){ .identify = ignore_file,
							   .cgroup_path = recorded_cgroup,
							   .context = &s->with_pids.tables },
				 &s->aggregator);
	for (uint32_t pid = 1; pid <= tables->contexts.len; pid++) {
		const struct db_context *who = &tables->contexts.at[pid - 1];
		scoped(free_pointer) char *app = eformat("/%s", db_text(tables, who->app) + 1);

		tracker_feed(s->tracker, &(struct record){ RECORD_EXEC, pid, pid,
							   .text = db_text(tables, who->comm) });
		for (uint64_t image = 0; image < tables->images.len; image++)
			tracker_feed(s->tracker,
				     &(struct record){ RECORD_MAP, pid, pid, .text = app,
						       .mapping = { (image + 1) << IMAGE_BITS,
								    (image + 2) << IMAGE_BITS,
								    .inode = image } });
	}
}

static uint64_t mapped_at(uint32_t image, uint64_t address)
{
	return ((uint64_t)(image + 1) << IMAGE_BITS) + address % (UINT64_C(1) << (IMAGE_BITS - 1));
}

static void feed_row(struct simulation *s, const struct db_row *row, uint32_t count, int64_t now)
{
	const struct db_frame *frames = s->with_pids.tables.frames.at;
	struct record record = { RECORD_SAMPLE, row->context + 1, row->context + 1, now,
				 .sample = { .ip = mapped_at(row->image, row->address),
					     .weight = SECOND / RATE,
					     .mode = MODE_USER } };
	uint64_t chain[1024] = { (uint64_t)PERF_CONTEXT_USER, record.sample.ip };
	size_t depth = 2;

	for (uint32_t at = row->caller; at && depth < ARRAY_LEN(chain); at = frames[at - 1].caller)
		chain[depth++] = mapped_at(frames[at - 1].image, frames[at - 1].address) + 1;
	record.sample.stack = row->caller ? STACK_CHAINED : STACK_NOT_KEPT;
	record.sample.chain = cursor_over(chain, row->caller ? depth * sizeof(*chain) : 0);
	while (count--)
		tracker_feed(s->tracker, &record);
}

static void track(struct simulation *s, int64_t now, struct db_batch *batch)
{
	const struct pool *pool = &s->with_pids;
	scoped(copier_release) struct copier copier = copier_for(&pool->tables, &batch->tables);

	if (!s->tracker)
		start_processes(s);
	for (size_t i = 0; i < pool->rows.len; i++) {
		if (pool->counts[i])
			feed_row(s, &pool->rows.at[i], pool->counts[i], now);
	}
	struct raw_slice *raw = aggregator_take(&s->aggregator);

	*batch = raw->batch;
	raw->batch = (struct db_batch){ 0 };
	vec_each(row, &raw->rows) {
		uint32_t image =
			copy_image(&copier, (uint32_t)raw->files.at[row->at.file]->mapping.inode);

		vec_add(&batch->rows, { row->at.offset, image, row->context, row->at.caller, 0,
					row->samples, row->weight });
	}
	vec_each(from, &raw->frames) {
		const struct mapped_file *file = raw->files.at[from->file];
		struct db_frame *frame =
			vec_add(&batch->tables.frames, { from->offset, 0, from->caller });
		struct db_image cut = { .kind = DB_IMAGE_CUT };

		if (file->kind == DB_IMAGE_CUT)
			cut.path = strpool_add(&batch->tables.strings, file->path);
		frame->image = cut.path ? set_intern(&batch->tables.images, &cut)
					: copy_image(&copier, (uint32_t)file->mapping.inode);
	}
	raw_slice_free(raw);
}

static void describe(struct simulation *s, struct db_tables *tables, int64_t start, int64_t length)
{
	struct db_setup setup = { .cpus = s->cpus,
				  .flags = tables->frames.len ? DB_HAS_STACKS : 0 };
	struct db_event_stats *stats = tables->event_stats.at;
	struct db_slice *slice = tables->slices.at;

	slice->monotonic = slice->start = start;
	slice->end = start + length;
	slice->covered = length;
	slice->setup = set_intern(&tables->setups, &setup);
	/* Make the counters as noisy as real ones, so that they take as much space. */
	for (size_t i = DB_BUSY; i <= DB_PRESSURE; i++)
		slice->counters[i] = next_random(s) % SECOND;
	slice->counters[DB_WATCHED_BUSY] = slice->counters[DB_BUSY] += stats->weight;
	slice->counters[DB_WATCHED_KNOWN] = (uint64_t)length;
	slice->counters[DB_IDLE] += (uint64_t)length * s->cpus - stats->weight;
	stats->frequency = RATE;
	stats->cpu_ns = stats->weight;
	s->samples += stats->samples;
}

static void wake(void *context)
{
	sem_post(&((struct simulation *)context)->rolled_up);
}

/* The clock stands still while a roll-up runs. */
static struct error *store(struct simulation *s, struct db_batch *batch)
{
	scoped(texts_release) struct texts notes = { 0 };

	TRY(maintenance_append(&s->maintenance, batch));
	TRY(maintenance_seal_if_due(&s->maintenance));
	for (maintenance_tend(&s->maintenance, &notes); s->maintenance.running;
	     maintenance_tend(&s->maintenance, &notes))
		sem_wait(&s->rolled_up);
	return notes.len ? error_failed("%s", notes.at[0]) : NULL;
}

/* To save time, older samples come in slices as long as the roll-up will make them. */
static int64_t slice_at(const struct simulation *s, int64_t now, int64_t age)
{
	age = s->is_old_day ? 2 * s->fine_for : age;
	int64_t length = age <= s->fine_for	   ? SLICE
			 : age <= 4 * s->fine_for  ? 10 * MINUTE
			 : age <= 16 * s->fine_for ? HOUR
						   : DAY;
	int64_t to_peak = PEAK - now % DAY;

	if (to_peak <= 0 && to_peak > -PEAK_LENGTH)
		return SLICE;
	length -= now % length;
	return MIN(MIN(length, to_peak > 0 ? to_peak : DAY), MAX(age - s->fine_for, SLICE));
}

static struct error *live(struct simulation *s, int64_t start, int64_t end)
{
	for (int64_t now = start, length; now < end; now += length) {
		scoped(db_batch_release) struct db_batch batch = { 0 };
		bool is_peak = now % DAY >= PEAK && now % DAY < PEAK + PEAK_LENGTH;
		int64_t age = s->is_old_day ? INT64_MAX : end - now;
		struct pool *pool = age > s->fine_for ? &s->without_pids : &s->with_pids;

		length = slice_at(s, now, age);
		draw(s, pool,
		     (uint64_t)((is_peak ? 0.99 : BUSY) * s->cpus * RATE * (double)length /
				SECOND));
		if (age <= HOUR)
			track(s, now, &batch);
		else
			aggregate(pool, &batch);
		describe(s, &batch.tables, now, length);
		TRY(store(s, &batch));
	}
	return maintenance_seal(&s->maintenance, false);
}

static struct error *run(struct simulation *s, char **argv)
{
	struct db_limits limits = { .keep = 90 * DAY, .keep_detail = 7 * DAY };
	int64_t end = clock_wall() / HOUR * HOUR;
	uint64_t hours;
	uint64_t fine_hours;
	uint64_t cpus;
	uint64_t until;

	TRY(parse_integer(argv[3], 1, 2160, &hours));
	TRY(parse_integer(argv[6], 0, 2160, &fine_hours));
	s->is_old_day = !fine_hours;
	s->fine_for = fine_hours ? (int64_t)fine_hours * HOUR : DAY;
	if (argv[7]) {
		TRY(parse_integer(argv[7], 1, UINT32_MAX, &until));
		end = (int64_t)until * SECOND;
	}
	end -= s->is_old_day ? end % DAY : 0;
	TRY(parse_integer(argv[4], 1, 4096, &cpus));
	TRY(parse_size(argv[5], &limits.max_size));
	s->cpus = (uint32_t)cpus;
	for (const char *at = path_base(argv[2]); *at; at++) /* so that hosts differ */
		s->random = hash_word(s->random, (uint8_t)*at);
	TRY(db_writer_open(argv[2], false, &s->writer));
	sem_init(&s->rolled_up, 0, 0);
	images_open(&s->writer.store.quota, NULL, &s->images);
	s->maintenance =
		(struct maintenance){ .writer = &s->writer,
				      .images = &s->images,
				      .limits = db_writer_limit(&s->writer, limits, limits),
				      .wake = wake,
				      .context = s };
	if (s->is_old_day) {
		s->maintenance.joins_seen = UINT64_MAX;
		s->maintenance.summariser.paused_until = end;
	}
	TRY(maintenance_start(&s->maintenance));
	TRY(load(s, argv[1]));
	TRY(live(s, end - (int64_t)hours * HOUR, end));
	printf("{\"samples\": %" PRIu64 ", \"until\": %" PRId64 ", \"distinct\": %zu}\n",
	       s->samples, end / SECOND, s->without_pids.rows.len);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct simulation simulation;

	simulation.writer = DB_WRITER_NONE;
	memory_prefer_reuse();
	if (argc != 7 && argc != 8)
		return say_error(error_usage(
			"usage: simulate RECORDING DATABASE HOURS CPUS SIZE FINE_HOURS [UNTIL]"));
	return say_error(run(&simulation, argv));
}
