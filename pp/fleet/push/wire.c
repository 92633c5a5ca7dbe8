#include "pp/fleet/push/wire.h"

#include "libbase/text/text.h"
#include "libdb/format/columns.h"
#include "pp/fleet/push/batch.h"

/* Limits a batch's size once it is expanded into rows. A small batch could refer to one long text
 * or one deep stack millions of times. */
#define MAX_ROW_BYTES (UINT64_C(2) << 30)

enum limit {
	ANY,
	STRING,
	IMAGE,
	CONTEXT,
	SLICE,
	LINE,
	LOCATION,
	CALL,
	LIMIT_COUNT
};

/* A relay and its hosts may run different releases, so only ever append to these lists. */
static const struct column line_columns[] = {
	COLUMN(struct line, file, STRING),   COLUMN(struct line, spelt, STRING),
	COLUMN(struct line, md5, STRING),    COLUMN(struct line, number, ANY),
	COLUMN(struct line, call_site, ANY), COLUMN(struct line, function, STRING),
};
static const struct column location_columns[] = {
	COLUMN(struct location, address, ANY),	     COLUMN(struct location, image, IMAGE),
	COLUMN(struct location, line, LINE),	     COLUMN(struct location, symbol_start, ANY),
	COLUMN(struct location, symbol_size, ANY),   COLUMN(struct location, raw_name, STRING),
	COLUMN(struct location, name, STRING),	     COLUMN(struct location, aliases, STRING),
	COLUMN(struct location, defined_in, STRING),
};
static const struct column call_columns[] = {
	COLUMN(struct call, location, LOCATION),
	COLUMN(struct call, caller, ANY),
};
static const struct column bucket_columns[] = {
	COLUMN(struct bucket, context, CONTEXT),   COLUMN(struct bucket, location, LOCATION),
	COLUMN(struct bucket, caller, CALL),	   COLUMN(struct bucket, time_step, SLICE),
	COLUMN(struct bucket, count.samples, ANY), COLUMN(struct bucket, count.weight, ANY),
};

#define ENCODE(vec, columns) columns_encode(LAYOUT(*(vec)->at, columns), (vec)->at, (vec)->len, out)
#define DECODE(vec, columns) columns_decode_vec(vec, LAYOUT(*(vec)->at, columns), c, limits)

void wire_encode(const struct profile *profile, struct buf *out)
{
	struct db_tables tables = profile->tables;
	scoped(free_pointer) struct db_section *none = ecalloc(tables.images.len, sizeof(*none));

	/* The encoding of tables expects a section for each image, so supply empty ones. */
	tables.sections.at = none;
	tables.sections.len = tables.images.len;
	db_tables_encode(&tables, out);
	buf_varint(out, profile->coverage.rolled_up);
	ENCODE(&profile->lines, line_columns);
	ENCODE(&profile->locations, location_columns);
	ENCODE(&profile->calls, call_columns);
	ENCODE(&profile->buckets, bucket_columns);
}

struct sizes {
	const struct profile *profile;
	uint64_t total;
	bool has_loop;
};

#define ADD_TEXTS(sizes, ...) \
	add_texts(sizes, (uint32_t[]){ __VA_ARGS__ }, ARRAY_LEN(((uint32_t[]){ __VA_ARGS__ })))

static void add_texts(struct sizes *sizes, const uint32_t *texts, size_t count)
{
	for (size_t i = 0; i < count && sizes->total <= MAX_ROW_BYTES; i++)
		sizes->total += 1 + strlen(profile_text(sizes->profile, texts[i]));
}

static void measure_locations(struct sizes *sizes)
{
	const struct profile *profile = sizes->profile;

	for (size_t i = 0; i < profile->lines.len; i++)
		sizes->has_loop |= profile->lines.at[i].call_site > i;
	vec_each(location, &profile->locations) {
		const struct db_image *image = &profile->tables.images.at[location->image];

		ADD_TEXTS(sizes, image->path, image->build_id, image->debuglink, location->raw_name,
			  location->name, location->aliases, location->defined_in);
		for (uint32_t at = location->line;
		     at && !sizes->has_loop && sizes->total <= MAX_ROW_BYTES;) {
			const struct line *line = &profile->lines.at[at - 1];

			ADD_TEXTS(sizes, line->file, line->spelt, line->md5, line->function);
			at = line->call_site;
		}
	}
}

static void measure_stacks(struct sizes *sizes)
{
	const struct profile *profile = sizes->profile;
	scoped(free_pointer) uint32_t *depths = ecalloc(profile->calls.len + 1, sizeof(*depths));

	for (size_t i = 0; i < profile->calls.len && !sizes->has_loop; i++) {
		sizes->has_loop = profile->calls.at[i].caller > i;
		depths[i + 1] = sizes->has_loop ? 0 : depths[profile->calls.at[i].caller] + 1;
	}
	/* Each distinct stack becomes one row, so count it only once. */
	vec_each(bucket, &profile->buckets) {
		sizes->total += sizeof(uint64_t) * depths[bucket->caller];
		depths[bucket->caller] = 0;
	}
}

static void measure_tables(struct sizes *sizes)
{
	const struct db_tables *tables = &sizes->profile->tables;

	vec_each(context, &tables->contexts)
		ADD_TEXTS(sizes, context->event, context->app, context->comm, context->cgroup,
			  context->labels, context->container, context->pod, context->namespace,
			  context->title, context->executable);
	vec_each(slice, &tables->slices) {
		const struct db_setup *setup = &tables->setups.at[slice->setup];

		ADD_TEXTS(sizes, slice->mark, setup->boot_id, setup->cgroup, setup->command);
	}
	vec_each(stats, &tables->event_stats)
		ADD_TEXTS(sizes, stats->event);
}

struct error *wire_decode(struct cursor *c, struct profile *out)
{
	const struct db_tables *tables = &out->tables;

	TRY(db_tables_decode(&out->tables, c));
	size_t limits[LIMIT_COUNT] = { [STRING] = strpool_size(&tables->strings),
				       [IMAGE] = tables->images.len,
				       [CONTEXT] = tables->contexts.len,
				       [SLICE] = tables->slices.len };
	struct sizes sizes = { .profile = out };

	out->coverage.rolled_up = cursor_varint(c);
	vec_each(slice, &tables->slices)
		out->coverage.end = MAX(out->coverage.end, slice->end);
	DECODE(&out->lines, line_columns);
	limits[LINE] = out->lines.len + 1;
	DECODE(&out->locations, location_columns);
	limits[LOCATION] = out->locations.len;
	DECODE(&out->calls, call_columns);
	limits[CALL] = out->calls.len + 1;
	DECODE(&out->buckets, bucket_columns);
	TRY(cursor_check(c, "batch"));
	measure_tables(&sizes);
	measure_locations(&sizes);
	measure_stacks(&sizes);
	c->overrun = sizes.has_loop || tables->slices.len > BATCH_SLICES;
	if (sizes.total > MAX_ROW_BYTES)
		return error_corrupt(
			"the batch's names and stacks come to more than the limit of %s",
			show_bytes(MAX_ROW_BYTES).text);
	return cursor_check(c, "batch");
}
