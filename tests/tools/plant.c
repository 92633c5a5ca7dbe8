/* Writes a database with samples at chosen addresses, for tests and benchmarks of naming.
 *
 * Usage: plant-samples DATABASE FILE
 *        plant-samples DATABASE [kernel]|[MODULE] BUILD_ID
 *
 * Each line of input is the ADDRESS of a sample, or START SIZE NAME of a symbol that the running
 * kernel had; in hex. A file's symbols are read as the daemon reads them. */
#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libcli/say.h"
#include "libdb/images/images.h"
#include "libdb/write/writer.h"
#include "libimage/digest.h"
#include "libimage/image.h"

struct plot {
	struct db_writer writer;
	struct db_batch batch;
	struct image_facts facts;
	struct symtab symbols;
	char id[IMAGE_ID_TEXT];
};

static void plot_release(struct plot *plot)
{
	db_writer_close(&plot->writer);
	db_batch_release(&plot->batch);
	image_facts_release(&plot->facts);
	symtab_release(&plot->symbols);
}

static struct error *read_file(struct plot *plot, const char *path)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
	scoped(worker_stop) struct worker worker = { 0 };

	TRY(image_id_of_file(fd, plot->id));
	TRY(image_open(&worker, fd, &plot->facts));
	return image_symbols(&worker, &plot->symbols);
}

static void read_input(struct plot *plot)
{
	char line[4096];

	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		uint64_t size = *rest == ' ' ? strtoull(rest, &rest, 16) : 0;

		rest[strcspn(rest, "\n")] = 0;
		if (size)
			symtab_add(&plot->symbols, address, size, rest + 1);
		else
			vec_add(&plot->batch.rows,
				{ .address = address, .samples = 1, .weight = 1 });
	}
}

static void describe(struct plot *plot, const char *path)
{
	struct db_tables *tables = &plot->batch.tables;
	uint32_t flags = plot->facts.flags;
	struct db_context context = { .event = strpool_add(&tables->strings, "cpu-clock") };
	struct db_setup setup = { .run = plot->writer.run, .cpus = 1 };
	struct db_image image = { .kind = *path != '['		    ? DB_IMAGE_ELF
					  : streq(path, "[kernel]") ? DB_IMAGE_KERNEL
								    : DB_IMAGE_MODULE,
				  .debuglink_crc = plot->facts.debuglink_crc };
	int64_t now = clock_wall();

	image.id = strpool_add(&tables->strings, plot->id);
	image.path = strpool_add(&tables->strings, path);
	image.build_id = strpool_add(&tables->strings, plot->facts.build_id);
	image.debuglink = strpool_add(&tables->strings, plot->facts.debuglink);
	image.flags = (flags & IMAGE_ALL_SYMBOLS ? DB_IMAGE_ALL_SYMBOLS : 0U) |
		      (flags & IMAGE_HAS_LINES ? DB_IMAGE_HAS_LINES : 0U) |
		      (*path == '[' && !plot->symbols.symbols.len ? DB_IMAGE_NAMES_MISSING : 0U);
	set_intern(&tables->images, &image);
	set_intern(&tables->contexts, &context);
	set_intern(&tables->setups, &setup);
	vec_add(&tables->slices, { .start = now - SECOND, .end = now, .covered = SECOND });
	vec_add(&tables->event_stats, { .event = context.event,
					.period = 1,
					.samples = plot->batch.rows.len,
					.weight = plot->batch.rows.len });
}

static struct error *plant(const char *database, const char *path, const char *build_id)
{
	scoped(plot_release) struct plot plot = { .writer = DB_WRITER_NONE };
	scoped(buf_release) struct buf facts = { 0 };

	if (build_id) {
		snprintf(plot.facts.build_id, sizeof(plot.facts.build_id), "%s", build_id);
		image_id_of_bytes(build_id, strlen(build_id), plot.id);
	} else {
		TRY(read_file(&plot, path));
	}
	read_input(&plot);
	TRY(db_writer_open(database, true, &plot.writer));
	describe(&plot, path);
	image_facts_encode(&plot.facts, &facts);
	TRY(db_image_store(&plot.writer.store.quota, plot.id, &facts, &plot.symbols));
	TRY(db_append(&plot.writer, &plot.batch));
	return db_seal(&plot.writer, false);
}

int main(int argc, char **argv)
{
	return say_error(argc < 3 ? error_usage("name a database and an image")
				  : plant(argv[1], argv[2], argv[3]));
}
