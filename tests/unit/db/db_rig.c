#include "tests/unit/db/db_rig.h"

#include <stdio.h>

#define SYMBOL_SIZE 64
#define SYMBOLS 50

struct db_rig rig_open(void)
{
	struct db_rig rig = { .path = test_path("db"),
			      .writer = DB_WRITER_NONE,
			      .now = RIG_START,
			      .slice = 10 * SECOND,
			      .images = 3,
			      .rows = 40 };

	CHECK_OK(db_writer_open(rig.path, false, &rig.writer));
	return rig;
}

void rig_close(struct db_rig *rig)
{
	db_writer_close(&rig->writer);
}

static uint64_t mix_text(uint64_t state, const char *text)
{
	while (*text)
		state = hash_word(state, (uint8_t)*text++);
	return state;
}

static void add_row(struct sums *sums, const struct db_tables *tables, const struct db_row *row,
		    const char *symbol)
{
	const struct db_context *context = &tables->contexts.at[row->context];
	uint64_t state =
		mix_text(row->address, db_text(tables, tables->images.at[row->image].path));

	state = mix_text(state, symbol);
	sums->samples += row->samples;
	sums->by_address += state * (row->samples + 3 * row->weight);
	state = hash_word(state, (uint64_t)tables->slices.at[row->slice].start);
	state = mix_text(hash_word(state, context->pid), db_text(tables, context->app));
	for (uint32_t at = row->caller; at; at = tables->frames.at[at - 1].caller)
		state = hash_word(state, tables->frames.at[at - 1].address);
	sums->by_detail += state * row->samples;
}

static struct error *add_image(struct db_rig *rig, struct db_tables *tables, unsigned number)
{
	scoped(free_pointer) char *id = eformat("%032x", number + 1);
	scoped(free_pointer) char *path = eformat("/lib/image %u.so", number);
	scoped(symtab_release) struct symtab symbols = { 0 };
	struct db_image image = { .id = strpool_add(&tables->strings, id), .kind = DB_IMAGE_ELF };

	image.path = strpool_add(&tables->strings, path);
	set_intern(&tables->images, &image);
	if (!failed(db_image_load_facts(rig->writer.store.dir, id, &(struct buf){ 0 })))
		return NULL;
	for (uint64_t i = 0; i < SYMBOLS; i++) {
		scoped(free_pointer) char *name = eformat("f%" PRIu64, i);

		symtab_add(&symbols, i * SYMBOL_SIZE, SYMBOL_SIZE, name);
	}
	return db_image_store(&rig->writer.store.quota, id, &(struct buf){ 0 }, &symbols);
}

static void add_tables(const struct db_rig *rig, struct db_tables *tables)
{
	uint32_t event = strpool_add(&tables->strings, "cpu-clock");
	struct db_setup setup = { .cpus = 1,
				  .flags = DB_HAS_STACKS,
				  .boot_id = strpool_add(&tables->strings, "boot") };

	set_intern(&tables->setups, &setup);
	vec_add(&tables->slices, { .start = rig->now,
				   .end = rig->now + rig->slice,
				   .monotonic = rig->now - RIG_START,
				   .covered = rig->slice,
				   .mark = strpool_add(&tables->strings, rig->mark) });
	vec_add(&tables->event_stats, { .event = event, .frequency = 99 });
	for (int i = 0; i < 4; i++) {
		struct db_context context = { .event = event,
					      .pid = 1 + (uint32_t)test_random(50) };
		struct db_frame frame = { test_random(500), (uint32_t)test_random(rig->images),
					  (uint32_t)test_random(tables->frames.len + 1) };

		if (rig->is_steady)
			frame = (struct db_frame){ 100 * (uint64_t)i,
						   (uint32_t)i % MAX(rig->images, 1),
						   (uint32_t)i / 2 };
		context.app = strpool_add(&tables->strings, i % 2 ? "/bin/odd" : "/bin/even");
		set_intern(&tables->contexts, &context);
		set_intern(&tables->frames, &frame);
	}
	for (unsigned i = 0; i < rig->depth; i++) {
		struct db_frame frame = { test_random((uint64_t)SYMBOLS * SYMBOL_SIZE), 0,
					  i % 4 ? (uint32_t)tables->frames.len : 0 };

		set_intern(&tables->frames, &frame);
	}
}

struct error *rig_append(struct db_rig *rig)
{
	scoped(db_batch_release) struct db_batch batch = { 0 };
	struct db_tables *tables = &batch.tables;
	struct sums sums = rig->expected;

	for (unsigned i = 0; i < rig->images; i++)
		TRY(add_image(rig, tables, i));
	add_tables(rig, tables);
	for (unsigned i = 0; i < rig->rows; i++) {
		/* Some addresses lie past the last symbol, and some weights are no multiple of a
		 * period. */
		struct db_row row = { .address = test_random((uint64_t)(SYMBOLS + 5) * SYMBOL_SIZE),
				      .image = i % rig->images };
		char symbol[32] = "";

		row.address -= rig->is_steady ? row.address % (SYMBOL_SIZE / 2) : 0;
		row.context = (uint32_t)test_random(tables->contexts.len);
		row.caller = (uint32_t)test_random(
			rig->is_steady && i >= rig->depth ? 5 : tables->frames.len + 1);
		row.samples = 1 + test_random(3);
		row.weight = row.samples * 1000 + !test_random(10);
		if (row.address / SYMBOL_SIZE < SYMBOLS)
			snprintf(symbol, sizeof(symbol), "f%" PRIu64, row.address / SYMBOL_SIZE);
		add_row(&sums, tables, vec_add(&batch.rows, row), symbol);
		tables->event_stats.at->samples += row.samples;
		tables->event_stats.at->cpu_ns = tables->event_stats.at->weight += row.weight;
	}
	rig->now += rig->slice;
	rig->mark = NULL;
	TRY(db_append(&rig->writer, &batch));
	rig->expected = sums;
	return NULL;
}

static struct error *sum_part(struct db_snapshot *snapshot, size_t index, struct sums *out)
{
	scoped(db_segment_release) struct db_segment segment = { 0 };

	TRY(db_snapshot_open_segment(snapshot, index, &segment));
	TRY(db_segment_load_frames(&segment));
	for (uint32_t image = 0; image < segment.tables.images.len; image++) {
		struct db_image_reader reader;

		TRY(db_segment_open_image(&segment, image, true, &reader));
		while (row_reader_next(&reader.rows)) {
			const struct symbol *symbol =
				symtab_find(reader.symbols, reader.rows.row.address);

			add_row(out, &segment.tables, &reader.rows.row,
				symbol ? symtab_name(reader.symbols, symbol) : "");
		}
		TRY(db_segment_close_image(&segment, image, &reader));
	}
	return NULL;
}

size_t rig_sum_snapshot(struct db_snapshot *snapshot, struct sums *out)
{
	size_t damaged = db_snapshot_damage(snapshot)->len;

	*out = (struct sums){ 0 };
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++)
		damaged += failed(sum_part(snapshot, i, out));
	return damaged;
}

struct sums rig_read(const char *path)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	struct sums sums;

	CHECK_OK(db_snapshot_open(path, DB_EVERYTHING, &snapshot));
	CHECK_EQ(rig_sum_snapshot(snapshot, &sums), 0);
	return sums;
}
