#include "libdb/summary/verify.h"

#include "libbase/os/file.h"
#include "libdb/format/position.h"
#include "libdb/summary/plan.h"

/* Checksums that do not depend on how entries are numbered, or on how counts are split into rows.
 */
struct digest {
	uint64_t slices, flat, stacks;
};

/* Sums one summary, or the sources below it as the summary would have them. */
struct summer {
	struct db_grain grain;
	const struct db_tables *summary; /* for its slices */
	bool is_pruned;
	struct error *error;
	struct digest digest;
};

/* One source's entries, as hashes of their content. */
struct hashes {
	uint64_t *images, *contexts, *callers;
	uint64_t *flat, *stacks; /* by series; only of a summary */
};

static void hashes_release(struct hashes *hashes)
{
	free(hashes->images);
	free(hashes->contexts);
	free(hashes->callers);
	free(hashes->flat);
	free(hashes->stacks);
}

static uint64_t mix_text(uint64_t state, const char *text)
{
	return hash_word(state, hash_text(text));
}

static uint64_t hash_code(const struct summer *s, const struct db_tables *tables,
			  const struct hashes *hashes, uint32_t image, const struct symtab *symbols,
			  uint64_t address)
{
	if (s->grain.code < DB_BY_FUNCTION)
		return hashes->images[image];
	const struct symbol *symbol = symtab_find(symbols, address);

	if (s->grain.code == DB_BY_FUNCTION && symbol)
		address = symbol->start;
	else if (s->grain.code == DB_BY_FUNCTION && !db_keeps_unnamed(&tables->images.at[image]))
		address = DB_NO_ADDRESS;
	return hash_word(hashes->images[image], address);
}

static void hash_tables(const struct summer *s, const struct db_tables *tables, struct hashes *out)
{
	bool has_code = s->grain.code > DB_BY_APP;

	out->images = ecalloc(tables->images.len, sizeof(uint64_t));
	for (size_t i = 0; has_code && i < tables->images.len; i++) {
		const struct db_image *image = &tables->images.at[i];

		out->images[i] = mix_text(mix_text(image->flags, db_text(tables, image->id)),
					  db_text(tables, image->path));
	}
	out->contexts = ecalloc(tables->contexts.len, sizeof(uint64_t));
	for (size_t i = 0; i < tables->contexts.len; i++) {
		const struct db_context *whole = &tables->contexts.at[i];
		const struct db_context who = has_code ? *whole : db_context_of_app(whole);
		const uint32_t texts[] = { who.event,  who.app,	      who.labels, who.comm,
					   who.cgroup, who.container, who.pod,	  who.namespace,
					   who.title,  who.executable };

		for (size_t text = 0; text < ARRAY_LEN(texts); text++)
			out->contexts[i] = mix_text(out->contexts[i], db_text(tables, texts[text]));
	}
}

static struct error *hash_frames(const struct summer *s, struct db_segment *segment,
				 struct hashes *out)
{
	const struct db_tables *tables = &segment->tables;

	out->callers = ecalloc((size_t)tables->frame_count + 1, sizeof(uint64_t));
	if (!s->grain.has_callers)
		return NULL;
	TRY(db_segment_load_frames(segment));
	scoped(free_pointer) struct db_position *sorted = db_frames_by_address(tables);

	for (size_t at = 0; at < tables->frames.len;) {
		uint32_t image = sorted[at].image;
		struct db_image_reader reader;

		TRY(db_segment_open_symbols(segment, image, &reader));
		for (; at < tables->frames.len && sorted[at].image == image; at++)
			out->callers[sorted[at].index + 1] = hash_code(
				s, tables, out, image, reader.symbols, sorted[at].address);
		TRY(db_segment_close_image(segment, image, &reader));
	}
	for (size_t i = 0; i < tables->frames.len; i++)
		out->callers[i + 1] = hash_word(out->callers[tables->frames.at[i].caller] + 1,
						out->callers[i + 1]);
	return NULL;
}

static uint64_t weigh(uint64_t hash, uint32_t slice, struct db_sum sum)
{
	hash = hash_word(hash, slice);
	return hash * sum.samples + hash_word(hash, 1) * sum.weight;
}

static void add(struct summer *s, uint64_t flat, uint64_t stack, uint32_t slice, struct db_sum sum)
{
	s->digest.flat += weigh(flat, slice, sum);
	s->digest.stacks += weigh(stack, slice, sum);
}

/* A summary's rows must be the sums of its slices. `totals` gets them. */
static struct error *add_image(struct summer *s, const struct db_source *source,
			       const uint32_t *slices, uint32_t image, struct hashes *hashes,
			       struct db_sum *totals)
{
	const struct db_segment *segment = &source->segment;
	struct db_image_reader reader;
	const struct db_row *row = &reader.rows.row;
	uint32_t series = 0;
	uint64_t address = 0;
	uint64_t code = 0;

	TRY(db_segment_open_image(segment, image, s->grain.code >= DB_BY_FUNCTION, &reader));
	while (db_source_is_summary(source) ? db_source_next_series(source, &reader, &series)
					    : row_reader_next(&reader.rows)) {
		struct db_sum sum = { row->samples, row->weight };

		if (!code || row->address != address)
			code = hash_code(s, &segment->tables, hashes, image, reader.symbols,
					 row->address);
		address = row->address;
		uint64_t flat = hash_word(hashes->contexts[row->context], code);
		uint64_t stack = hash_word(flat, hashes->callers[row->caller]);

		if (db_source_is_summary(source)) {
			hashes->flat[series] = flat;
			hashes->stacks[series] = stack;
			totals[series] = sum;
		} else if (slices[row->slice] != DB_UNUSED) {
			add(s, flat, stack, slices[row->slice], sum);
		}
	}
	return db_segment_close_image(segment, image, &reader);
}

static struct error *add_slices(struct summer *s, const struct db_source *source,
				const uint32_t *slices, const struct hashes *hashes,
				struct db_sum *totals)
{
	scoped(free_pointer) struct db_sum *sums = ecalloc(source->series, sizeof(*sums));

	for (uint32_t slice = 0; slice < source->slices.len; slice++) {
		TRY(db_source_add_slice(source, slice, NULL, sums));
		for (uint32_t i = 0; i < source->series; i++) {
			if (sums[i].samples && slices[slice] != DB_UNUSED)
				add(s, hashes->flat[i], hashes->stacks[i], slices[slice], sums[i]);
			totals[i].samples -= sums[i].samples;
			totals[i].weight -= sums[i].weight;
			sums[i] = (struct db_sum){ 0 };
		}
	}
	for (uint32_t i = 0; i < source->series; i++) {
		if (totals[i].samples || totals[i].weight)
			return error_corrupt("%s: its slices do not add up",
					     source->segment.name.text);
	}
	return NULL;
}

/* `slices` says in which slice of the summary each of the source's counts. */
static struct error *add_source(struct summer *s, struct db_source *source, const uint32_t *slices)
{
	const struct db_tables *tables = &source->segment.tables;
	scoped(hashes_release) struct hashes hashes = {
		.flat = ecalloc(source->series, sizeof(uint64_t)),
		.stacks = ecalloc(source->series, sizeof(uint64_t)),
	};
	scoped(free_pointer) struct db_sum *totals = ecalloc(source->series, sizeof(*totals));

	s->is_pruned |= source->rarity > 0;
	for (size_t i = 0; i < tables->slices.len; i++) {
		if (slices[i] != DB_UNUSED)
			s->digest.slices +=
				weigh(0, slices[i],
				      (struct db_sum){ db_source_span(source, (uint32_t)i).slices,
						       (uint64_t)tables->slices.at[i].covered });
	}
	vec_each(stats, &tables->event_stats) {
		if (slices[stats->slice] != DB_UNUSED)
			s->digest.slices += weigh(mix_text(0, db_text(tables, stats->event)),
						  slices[stats->slice],
						  (struct db_sum){ stats->samples, stats->weight });
	}
	hash_tables(s, tables, &hashes);
	TRY(hash_frames(s, &source->segment, &hashes));
	for (uint32_t image = 0; image < tables->images.len; image++)
		TRY(add_image(s, source, slices, image, &hashes, totals));
	return add_slices(s, source, slices, &hashes, totals);
}

/* Finds the summary's slice by the slice numbers. */
static uint32_t take(void *context, const struct db_source *source, uint32_t number)
{
	const struct db_tables *summary = ((const struct summer *)context)->summary;
	const struct db_slice *slice = &source->segment.tables.slices.at[number];
	size_t at = FIRST_WHERE(i, summary->slices.len, summary->slices.at[i].last >= slice->first);

	if (at < summary->slices.len && summary->slices.at[at].last < slice->last &&
	    db_source_is_summary(source))
		return DB_SPLIT;
	return (uint32_t)at;
}

static void skip(void *context, const struct db_epoch *epoch, struct error *err)
{
	struct summer *s = context;

	(void)epoch;
	error_free(s->error);
	s->error = err;
}

static struct error *sum_below(int db, const struct db_period *period, enum db_summary_kind kind,
			       struct summer *s)
{
	scoped(db_parts_release) struct db_parts parts = { 0 };
	const struct db_question question = { .db = db,
					      .range = DB_EVERYTHING,
					      .grain = s->grain,
					      .step = db_summary_shapes[kind].widths[period->kind],
					      .context = s,
					      .take = take,
					      .skip = skip };

	db_plan_reading(&question, period->kind, period->first, period->end, &parts);
	TRY(TAKE(s->error));
	vec_each(part, &parts) {
		scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;

		TRY(db_part_open(db, part, &source));
		TRY(add_source(s, &source, part->steps.at));
	}
	return NULL;
}

static struct error *verify(int db, const struct db_period *period, enum db_summary_kind kind)
{
	scoped(db_source_release) struct db_source source = DB_SOURCE_NONE;
	struct summer stored = { .grain = db_summary_shapes[kind].grain,
				 .summary = &source.segment.tables };
	struct summer below = stored;
	struct error *err = db_source_open(db, period, kind, &source);

	if (err && err->errnum == ENOENT)
		return error_free(err), NULL;
	TRY(err);
	scoped(free_pointer) uint32_t *slices = ecalloc(source.slices.len, sizeof(*slices));

	for (uint32_t i = 0; i < source.slices.len; i++)
		slices[i] = i;
	TRY(add_source(&stored, &source, slices));
	/* Damage below it is reported where it lies. */
	if (failed(sum_below(db, period, kind, &below)))
		return NULL;
	if (stored.digest.slices != below.digest.slices ||
	    stored.digest.flat != below.digest.flat ||
	    (stored.digest.stacks != below.digest.stacks && !stored.is_pruned && !below.is_pruned))
		return error_corrupt("%s: its summary of %s does not agree with the samples",
				     source.segment.name.text, db_summary_shapes[kind].name);
	return NULL;
}

struct error *db_summaries_verify(int db, const struct db_period *period)
{
	for (enum db_summary_kind kind = 0; kind < DB_SUMMARY_KINDS; kind++)
		TRY(verify(db, period, kind));
	return NULL;
}
