#include "pp/fleet/push/batch.h"

#include <errno.h>
#include <sys/random.h>

#include "libimage/digest.h"
#include "pp/fleet/server/labels.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/profile/inlining.h"

#define MAX_REMEMBERED 500000
#define LOWEST_CEILING (UINT64_C(1) << 44) /* leaves room for random attempt ids to differ */
#define LARGEST_INSERT (32 << 20)	   /* before compression */

/* The ids that samples can be grouped by, from coarse to fine. The last is the entry's own id. */
struct keys {
	uint64_t of[3];
};

enum {
	COARSE,
	MIDDLE,
	OWN
};

struct slice_totals {
	uint64_t samples;
	bool has_pids;
};

struct batch {
	struct sender *sender;
	const struct profile *profile;
	uint16_t lot;
	uint64_t attempt; /* the id for the first slice; later slices count up from it */
	struct keys *contexts, *locations, *calls;
	struct slice_totals *slices;
	struct buf rows, entry;
};

static void batch_release(struct batch *b)
{
	free(b->contexts);
	free(b->locations);
	free(b->calls);
	free(b->slices);
	buf_release(&b->rows);
	buf_release(&b->entry);
}

/* Returns a hash that is never 0. It is cryptographic because users choose names, and must not be
 * able to make one name collide with another. */
static uint64_t id_of(const void *bytes, size_t len)
{
	return digest_word(bytes, len) ?: 1;
}

static uint64_t id_of_pair(uint64_t first, uint64_t second)
{
	return id_of((uint64_t[]){ htole64(first), htole64(second) }, 2 * sizeof(uint64_t));
}

static uint64_t id_of_host(const struct sender *sender, const char *host)
{
	return id_of_pair(id_of(sender->database, DB_ID_SIZE), id_of(host, strlen(host)));
}

uint64_t sender_origin(const struct sender *sender)
{
	return id_of_host(sender, sender->host ?: "");
}

uint16_t sender_lot(const struct sender *sender)
{
	return (uint16_t)sender_origin(sender);
}

void sender_forget(struct sender *sender)
{
	set_release(&sender->sent);
}

static bool is_news(struct sender *sender, uint64_t id)
{
	size_t known = sender->sent.len;

	return set_intern(&sender->sent, &id) == known;
}

static struct error *flush(struct batch *b, enum fleet_table table)
{
	TRY(schema_insert(b->sender->client, table, &b->rows));
	b->rows.len = 0;
	return NULL;
}

static struct error *begin_row(struct batch *b, enum fleet_table table)
{
	/* The rows of the slices table commit the batch, so they must go in one insert. */
	if (b->rows.len >= LARGEST_INSERT && table != TABLE_SLICES)
		TRY(flush(b, table));
	row_put(&b->rows, b->sender->day, 2);
	row_put(&b->rows, b->lot, 2);
	return NULL;
}

/* Appends the texts to the entry, and returns the id of the entry's contents so far. */
static uint64_t add_texts(struct batch *b, const uint32_t *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		row_put_text(&b->entry, profile_text(b->profile, texts[i]));
	return id_of(b->entry.data, b->entry.len);
}

#define ADD_TEXTS(b, ...) \
	add_texts(b, (uint32_t[]){ __VA_ARGS__ }, ARRAY_LEN(((uint32_t[]){ __VA_ARGS__ })))

static struct error *send_contexts(struct batch *b)
{
	for (size_t i = 0; i < b->profile->tables.contexts.len; i++) {
		const struct db_context *context = &b->profile->tables.contexts.at[i];
		uint64_t *keys = b->contexts[i].of;

		b->entry.len = 0;
		keys[COARSE] = ADD_TEXTS(b, context->event);
		keys[MIDDLE] = ADD_TEXTS(b, context->app);
		ADD_TEXTS(b, context->comm, context->cgroup);
		labels_put(&b->entry, &b->profile->tables, context);
		keys[OWN] = id_of(b->entry.data, b->entry.len);
		if (!is_news(b->sender, keys[OWN]))
			continue;
		TRY(begin_row(b, TABLE_CONTEXTS));
		row_put(&b->rows, keys[OWN], 8);
		buf_put(&b->rows, b->entry.data, b->entry.len);
	}
	return flush(b, TABLE_CONTEXTS);
}

#define each_line(at, profile, location)                                          \
	for (const struct line *at = profile_line(profile, (location)->line); at; \
	     at = profile_line(profile, at->call_site))

static void add_lines(struct batch *b, const struct location *location)
{
	size_t count = 0;

	each_line(line, b->profile, location)
		count++;
	buf_varint(&b->entry, count);
	each_line(line, b->profile, location)
		row_put(&b->entry, line->number, 4);
	for (size_t column = 0; column < 4; column++) {
		buf_varint(&b->entry, count);
		each_line(line, b->profile, location) {
			uint32_t texts[] = { line->file, line->spelt, line->md5, line->function };

			row_put_text(&b->entry, profile_text(b->profile, texts[column]));
		}
	}
}

static struct error *send_code(struct batch *b)
{
	for (uint32_t i = 0; i < b->profile->locations.len; i++) {
		const struct location *location = &b->profile->locations.at[i];
		const struct db_image *image = location_image(b->profile, i);
		uint64_t *keys = b->locations[i].of;

		b->entry.len = 0;
		keys[COARSE] =
			ADD_TEXTS(b, image->id, image->path, image->build_id, image->debuglink);
		keys[COARSE] = id_of_pair(keys[COARSE], image->kind);
		row_put(&b->entry, image->kind, 4);
		row_put(&b->entry, image->debuglink_crc, 4);
		row_put(&b->entry, image->flags, 4);
		row_put(&b->entry, location->symbol_start, 8);
		row_put(&b->entry, location->symbol_size, 4);
		keys[MIDDLE] = ADD_TEXTS(b, location->raw_name, location->name, location->aliases,
					 location->defined_in);
		row_put(&b->entry, location->address, 8);
		add_lines(b, location);
		keys[OWN] = id_of(b->entry.data, b->entry.len);
		if (!is_news(b->sender, keys[OWN]))
			continue;
		TRY(begin_row(b, TABLE_CODE));
		row_put(&b->rows, keys[OWN], 8);
		row_put(&b->rows, keys[COARSE], 8);
		row_put(&b->rows, keys[MIDDLE], 8);
		buf_put(&b->rows, b->entry.data, b->entry.len);
	}
	return flush(b, TABLE_CODE);
}

/* Call 0 means no caller, and its keys are 0. */
static struct error *send_stacks(struct batch *b)
{
	const struct call *calls = b->profile->calls.at;

	for (size_t i = 0; i < b->profile->calls.len; i++) {
		for (size_t key = MIDDLE; key <= OWN; key++)
			b->calls[i + 1].of[key] =
				id_of_pair(b->calls[calls[i].caller].of[key],
					   b->locations[calls[i].location].of[key]);
	}
	vec_each(bucket, &b->profile->buckets) {
		uint64_t id = b->calls[bucket->caller].of[OWN];
		size_t depth = 0;

		if (!id || !is_news(b->sender, id))
			continue;
		TRY(begin_row(b, TABLE_STACKS));
		row_put(&b->rows, id, 8);
		for (uint32_t at = bucket->caller; at; at = calls[at - 1].caller)
			depth++;
		buf_varint(&b->rows, depth);
		uint8_t *outermost = buf_room(&b->rows, 8 * depth);

		b->rows.len += 8 * depth;
		for (uint32_t at = bucket->caller; at; at = calls[at - 1].caller)
			memcpy(outermost + 8 * --depth,
			       &(uint64_t){ htole64(b->locations[calls[at - 1].location].of[OWN]) },
			       8);
	}
	return flush(b, TABLE_STACKS);
}

static struct error *send_samples(struct batch *b)
{
	const struct db_tables *tables = &b->profile->tables;
	struct buf *out = &b->rows;

	vec_each(bucket, &b->profile->buckets) {
		const struct db_context *context = &tables->contexts.at[bucket->context];

		TRY(begin_row(b, TABLE_SAMPLES));
		row_put(out, fleet_period(tables->slices.at[bucket->time_step].end), 4);
		row_put(out, b->attempt + bucket->time_step, 8);
		for (size_t key = COARSE; key <= OWN; key++)
			row_put(out, b->contexts[bucket->context].of[key], 8);
		row_put(out, context->pid, 4);
		row_put(out, context->tid, 4);
		row_put(out, context->cpu, 4);
		for (size_t key = COARSE; key <= OWN; key++)
			row_put(out, b->locations[bucket->location].of[key], 8);
		for (size_t key = MIDDLE; key <= OWN; key++)
			row_put(out, b->calls[bucket->caller].of[key], 8);
		row_put(out, bucket->count.samples, 8);
		row_put(out, bucket->count.weight, 8);
		b->slices[bucket->time_step].samples += bucket->count.samples;
		b->slices[bucket->time_step].has_pids |= context->pid != 0;
	}
	return flush(b, TABLE_SAMPLES);
}

static void put_event_stats(struct buf *out, const struct db_tables *tables, uint32_t slice)
{
	size_t first = db_first_stats(tables, slice);
	size_t count = db_first_stats(tables, slice + 1) - first;

	buf_varint(out, count);
	for (size_t i = first; i < first + count; i++)
		row_put_text(out, db_text(tables, tables->event_stats.at[i].event));
	buf_varint(out, count);
	for (size_t i = first; i < first + count; i++)
		row_put(out, tables->event_stats.at[i].flags, 4);
	buf_varint(out, count);
	for (size_t i = first; i < first + count; i++)
		row_put(out, tables->event_stats.at[i].frequency, 8);
	buf_varint(out, count);
	for (size_t i = first; i < first + count; i++)
		row_put(out, tables->event_stats.at[i].period, 8);
	buf_varint(out, count * FLEET_STATS_SUMS);
	for (size_t i = first; i < first + count; i++) {
		for (size_t sum = 0; sum < FLEET_STATS_SUMS; sum++)
			row_put(out, *fleet_stats_sum(&tables->event_stats.at[i], sum), 8);
	}
}

static struct error *commit(struct batch *b)
{
	const struct db_tables *tables = &b->profile->tables;
	struct buf *out = &b->rows;

	for (uint32_t i = 0; i < tables->slices.len; i++) {
		const struct db_slice *slice = &tables->slices.at[i];
		const struct db_setup *setup = &tables->setups.at[slice->setup];
		const char *host = b->sender->host ?: db_text(tables, setup->host);

		TRY(begin_row(b, TABLE_SLICES));
		row_put(out, sender_origin(b->sender), 8);
		row_put(out, id_of_host(b->sender, host), 8);
		row_put_text(out, host);
		row_put(out, b->attempt + i, 8);
		row_put(out, slice->first, 8);
		row_put(out, slice->last, 8);
		row_put(out, (uint64_t)slice->start, 8);
		row_put(out, (uint64_t)slice->end, 8);
		row_put(out, (uint64_t)slice->covered, 8);
		row_put_text(out, db_text(tables, slice->mark));
		row_put(out, setup->run, 4);
		row_put_text(out, db_text(tables, setup->boot_id));
		row_put_text(out, db_text(tables, setup->cgroup));
		row_put_text(out, db_text(tables, setup->command));
		row_put(out, setup->flags, 4);
		row_put(out, setup->cpus, 4);
		row_put(out, b->profile->coverage.rolled_up && !b->slices[i].has_pids, 1);
		row_put(out, b->slices[i].samples, 8);
		buf_varint(out, DB_COUNTER_COUNT);
		for (size_t counter = 0; counter < DB_COUNTER_COUNT; counter++)
			row_put(out, slice->counters[counter], 8);
		put_event_stats(out, tables, i);
	}
	return flush(b, TABLE_SLICES);
}

struct error *batch_send(struct sender *sender, const struct profile *profile, uint64_t ceiling)
{
	scoped(batch_release) struct batch b = {
		.sender = sender,
		.profile = profile,
		.lot = sender_lot(sender),
		.contexts = ecalloc(profile->tables.contexts.len, sizeof(struct keys)),
		.locations = ecalloc(profile->locations.len, sizeof(struct keys)),
		.calls = ecalloc(profile->calls.len + 1, sizeof(struct keys)),
		.slices = ecalloc(profile->tables.slices.len, sizeof(struct slice_totals)),
	};
	uint16_t day = fleet_day(profile->coverage.end);

	if (day != sender->day || sender->sent.len > MAX_REMEMBERED)
		sender_forget(sender);
	sender->day = day;
	if (getrandom(&b.attempt, sizeof(b.attempt), 0) != sizeof(b.attempt))
		return error_os(errno, "cannot get random bytes");
	/* Choose from the upper half of the range, to leave lower ids for later retries. */
	ceiling = MAX(ceiling, LOWEST_CEILING) - BATCH_SLICES;
	b.attempt = ceiling - b.attempt % (ceiling / 2);
	struct error *err = send_contexts(&b) ?: send_code(&b) ?: send_stacks(&b) ?: send_samples(&b) ?: commit(&b);

	if (err)
		sender_forget(sender);
	return err;
}
