/* Writes a database with chosen stacks, for tests of how stored frames are shown.
 *
 * Usage: plant-stacks DATABASE seal|log|daemon
 *
 * The first two make a recording, and the last a daemon's history. Only "log" is left unsealed.
 *
 * Each line of input is one of these, with numbers in hex:
 *   image KIND FLAGS ID PATH     the next image; an ID of "-" is none
 *   symbol START SIZE TEXT       a symbol of the last image
 *   stack COUNT IMAGE ADDRESS... samples, with their frames from the outermost inwards
 *   wait KIND MS IMAGE ADDRESS... one sighting of a thread that has waited so many milliseconds
 *   usage EVENT WEIGHT           a value of one of the events in libdb/usage/events.h
 *   service APP CGROUP [NAMESPACE POD CONTAINER]   whom the next lines are about
 *   slice SECONDS [LENGTH]       stores the lines so far as the slice that starts then
 * All images come before the first stack. */
#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "libdb/images/images.h"
#include "libdb/usage/events.h"
#include "libdb/write/writer.h"
#include "libimage/image.h"

#define PERIOD MILLISECOND

struct plot {
	struct db_writer writer;
	struct db_tables known; /* the images */
	struct symtab symbols;	/* of the last image, until they are stored */
	struct db_batch batch;
	VEC(struct db_event_stats) others; /* of that batch's events apart from the timer */
	char service[512];
};

static void plot_release(struct plot *plot)
{
	db_writer_close(&plot->writer);
	db_tables_release(&plot->known);
	symtab_release(&plot->symbols);
	db_batch_release(&plot->batch);
	vec_release(&plot->others);
}

static uint64_t next_number(char **rest)
{
	return strtoull(strsep(rest, " "), NULL, 16);
}

static struct error *store_symbols(struct plot *plot)
{
	scoped(buf_release) struct buf facts = { 0 };
	const struct db_tables *known = &plot->known;

	if (!plot->symbols.symbols.len)
		return NULL;
	image_facts_encode(&(struct image_facts){ 0 }, &facts);
	TRY(db_image_store(&plot->writer.store.quota,
			   db_text(known, known->images.at[known->images.len - 1].id), &facts,
			   &plot->symbols));
	symtab_release(&plot->symbols);
	return NULL;
}

static void add_image(struct plot *plot, char *rest)
{
	struct db_image image = { .kind = (uint32_t)next_number(&rest) };

	image.flags = (uint32_t)next_number(&rest);
	const char *id = strsep(&rest, " ");

	image.id = streq(id, "-") ? 0 : strpool_add(&plot->known.strings, id);
	image.path = strpool_add(&plot->known.strings, rest);
	set_intern(&plot->known.images, &image);
}

static void add_symbol(struct plot *plot, char *rest)
{
	uint64_t start = next_number(&rest);
	uint64_t size = next_number(&rest);

	symtab_add(&plot->symbols, start, size, rest);
}

static uint32_t context_of(struct plot *plot, const char *event, const char *labels)
{
	struct db_tables *tables = &plot->batch.tables;
	struct db_context context = { .event = strpool_add(&tables->strings, event) };
	uint32_t *const texts[] = { &context.app, &context.cgroup, &context.namespace, &context.pod,
				    &context.container };
	scoped(free_pointer) char *words = estrdup(plot->service);
	char *rest = words;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = strpool_add(&tables->strings, strsep(&rest, " "));
	context.comm = strpool_add(&tables->strings, "app");
	context.labels = strpool_add(&tables->strings, labels);
	return set_intern(&tables->contexts, &context);
}

/* Adds a row of one sample. */
static void add_other(struct plot *plot, struct db_row row, uint32_t flags)
{
	uint32_t event = plot->batch.tables.contexts.at[row.context].event;
	struct db_event_stats *stats = NULL;

	vec_each(known, &plot->others)
		stats = known->event == event ? known : stats;
	stats = stats ?: vec_add(&plot->others, { .event = event, .flags = flags });
	row.samples = 1;
	vec_add(&plot->batch.rows, row);
	stats->samples++;
	stats->weight += row.weight;
	stats->cpu_ns = flags ? stats->weight : 0;
}

static void add_usage(struct plot *plot, char *rest)
{
	struct db_tables *tables = &plot->batch.tables;
	struct db_image image = { .path = strpool_add(&tables->strings, DB_USAGE_IMAGE) };
	struct db_row row = { .address = DB_NO_ADDRESS,
			      .context = context_of(plot, strsep(&rest, " "), "") };

	row.image = set_intern(&tables->images, &image);
	row.weight = next_number(&rest);
	add_other(plot, row, 0);
}

/* Returns the innermost frame. */
static struct db_frame add_frames(struct plot *plot, char *rest)
{
	struct db_batch *batch = &plot->batch;
	struct db_frame frame = { 0 };

	for (;;) {
		frame.image = db_copy_image(&batch->tables, &plot->known,
					    plot->known.images.at[next_number(&rest)]);
		frame.address = next_number(&rest);
		if (!rest)
			return frame;
		frame.caller = set_intern(&batch->tables.frames, &frame) + 1;
	}
}

static void add_wait(struct plot *plot, char *rest)
{
	uint32_t context = context_of(plot, DB_POLLED_WAITS, strsep(&rest, " "));
	uint64_t weight = next_number(&rest) * MILLISECOND;
	struct db_frame frame = add_frames(plot, rest);

	add_other(plot,
		  (struct db_row){ frame.address, frame.image, .context = context,
				   .caller = frame.caller, .weight = weight },
		  DB_EVENT_TIME | DB_EVENT_WEIGHED | DB_EVENT_EXACT);
}

static void add_stack(struct plot *plot, char *rest)
{
	struct db_batch *batch = &plot->batch;
	uint32_t context = context_of(plot, "cpu-clock", "");
	uint64_t count = next_number(&rest);
	struct db_frame frame = add_frames(plot, rest);

	vec_add(&batch->rows,
		{ frame.address, frame.image, .context = context, .caller = frame.caller,
		  .samples = count, .weight = count * PERIOD });
	for (; count; count--) {
		struct db_sample sample = { .time = (int64_t)batch->samples.len,
					    .address = frame.address,
					    .weight = PERIOD,
					    .image = frame.image,
					    .context = context,
					    .caller = frame.caller };

		vec_add(&batch->samples, sample);
	}
}

static struct error *store_slice(struct plot *plot, char *rest)
{
	int64_t start = (int64_t)next_number(&rest) * SECOND;
	int64_t length = rest ? (int64_t)next_number(&rest) * SECOND : SECOND;
	struct db_batch *batch = &plot->batch;
	struct db_tables *tables = &batch->tables;
	uint64_t samples = batch->samples.len;

	set_intern(&tables->setups, (&(struct db_setup){ .flags = DB_HAS_STACKS, .cpus = 1 }));
	vec_add(&tables->slices, { .start = start, .end = start + length, .covered = length });
	vec_add(&tables->event_stats, { .event = strpool_add(&tables->strings, "cpu-clock"),
					.period = PERIOD,
					.samples = samples,
					.weight = samples * PERIOD,
					.cpu_ns = samples * PERIOD,
					.flags = DB_EVENT_TIME });
	vec_each(stats, &plot->others)
		vec_add(&tables->event_stats, *stats);
	plot->others.len = 0;
	TRY(db_append(&plot->writer, batch));
	if (length == SECOND) /* longer slices are for long histories */
		TRY(db_timeline_append(&plot->writer.store, &plot->writer.timeline, batch, 0));
	db_batch_release(batch);
	*batch = (struct db_batch){ 0 };
	return NULL;
}

static struct error *plant(const char *database, const char *how)
{
	scoped(plot_release) struct plot plot = { .writer = DB_WRITER_NONE,
						  .service = "/usr/bin/interpreter" };
	char line[4096];

	TRY(db_writer_open(database, !streq(how, "daemon"), &plot.writer));
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;

		line[strcspn(line, "\n")] = 0;
		strsep(&rest, " ");
		if (!streq(line, "symbol"))
			TRY(store_symbols(&plot));
		if (streq(line, "image"))
			add_image(&plot, rest);
		else if (streq(line, "symbol"))
			add_symbol(&plot, rest);
		else if (streq(line, "stack"))
			add_stack(&plot, rest);
		else if (streq(line, "usage"))
			add_usage(&plot, rest);
		else if (streq(line, "service"))
			snprintf(plot.service, sizeof(plot.service), "%s", rest);
		else if (streq(line, "wait"))
			add_wait(&plot, rest);
		else
			TRY(store_slice(&plot, rest));
	}
	return streq(how, "log") ? db_sync(&plot.writer) : db_seal(&plot.writer, false);
}

int main(int argc, char **argv)
{
	return say_error(argc != 3 ? error_usage("name a database, and 'seal', 'log' or 'daemon'")
				   : plant(argv[1], argv[2]));
}
