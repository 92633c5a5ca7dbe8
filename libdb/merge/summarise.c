#include "libdb/merge/summarise.h"

#include "libbase/os/file.h"
#include "libdb/format/log.h"

#define SMALLEST_EPOCH (32 << 10) /* a smaller one is read at once anyway */
#define LEAST_GAIN 8		  /* how many times smaller than its epoch a summary must be */
#define LIKELY_PACKING 4	  /* deflate will hardly do better */
#define SUMS_PER_FLUSH 4096
#define FEW_SUMS 16384 /* the memory for more counts towards the limit on size */
#define ROWS_PER_PAUSE 16384

struct summariser {
	const struct db_segment *from;
	enum db_summary kind;
	uint64_t limit; /* on the unpacked size */
	const struct db_pacer *pacer;

	struct db_tables tables;
	uint32_t *contexts; /* the new numbers */
	size_t rows_read;
	SET(struct db_row) sums;
	struct buf sections;
};

static void summariser_release(struct summariser *s)
{
	db_tables_release(&s->tables);
	free(s->contexts);
	set_release(&s->sums);
	buf_release(&s->sections);
}

static struct error *check_size(const struct summariser *s, size_t more)
{
	return s->sections.len + more > s->limit ? error_failed("the summary would be too large")
						 : NULL;
}

/* Images and slices keep their numbers. */
static void copy_tables(struct summariser *s)
{
	const struct db_tables *from = &s->from->tables;

	s->tables.level = from->level;
	for (uint32_t i = 0; i < from->slices.len; i++)
		db_copy_slice(&s->tables, from, i, false);
	vec_each(image, &from->images)
		db_copy_image(&s->tables, from, *image);
	s->contexts = ecalloc(from->contexts.len, sizeof(*s->contexts));
	for (size_t i = 0; i < from->contexts.len; i++) {
		struct db_context context = from->contexts.at[i];

		context.pid = context.tid = context.cpu = 0;
		s->contexts[i] = db_copy_context(&s->tables, from, context);
	}
}

static int by_address(const void *left, const void *right)
{
	const struct db_row *a = left;
	const struct db_row *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address) : db_row_order(a, b);
}

static void flush_sums(struct summariser *s, struct row_writer *out)
{
	vec_sort(&s->sums, by_address);
	vec_each(sum, &s->sums)
		row_writer_add(out, sum);
	set_release(&s->sums);
}

/* Returns the start of the address's function, and adds that to `used`. An address without a name
 * stays as it is, since it may get one later. */
static uint64_t function_of(const struct symtab *all, uint64_t address, struct symtab *used)
{
	const struct symbol *last =
		used->symbols.len ? &used->symbols.at[used->symbols.len - 1] : NULL;

	if (last && symbol_covers(last, address))
		return last->start;
	const struct symbol *symbol = symtab_find(all, address);

	if (!symbol)
		return address;
	symtab_add(used, symbol->start, symbol->size, symtab_name(all, symbol));
	return symbol->start;
}

static struct error *sum_rows(struct summariser *s, struct db_image_reader *reader,
			      struct symtab *used, struct row_writer *out)
{
	while (row_reader_next(&reader->rows)) {
		const struct db_row *row = &reader->rows.row;
		struct db_row key = { .address = DB_NO_ADDRESS,
				      .context = s->contexts[row->context] };

		if (s->kind == DB_SUMMARY_FUNCTIONS)
			key.address = function_of(reader->symbols, row->address, used);
		else
			key.slice = row->slice;
		if (s->sums.len >= SUMS_PER_FLUSH &&
		    key.address != s->sums.at[s->sums.len - 1].address)
			flush_sums(s, out);
		struct db_row *sum = set_entry(&s->sums, &key, samples);

		sum->samples += row->samples;
		sum->weight += row->weight;
		if (++s->rows_read % ROWS_PER_PAUSE)
			continue;
		size_t held = s->sums.len > FEW_SUMS ? s->sums.len * sizeof(key) : 0;

		TRY(check_size(s, out->out->len + held));
		if (!db_may_go_on(s->pacer))
			return error_failed("cancelled");
	}
	flush_sums(s, out);
	return NULL;
}

static struct error *add_section(struct summariser *s, uint32_t image)
{
	scoped(buf_release) struct buf rows = { 0 };
	scoped(symtab_release) struct symtab used = { 0 };
	struct row_writer writer = { .out = &rows, .packing = BLOCK_PLAIN };
	struct db_image_reader reader;
	size_t start = s->sections.len;

	TRY(db_segment_open_image(s->from, image, s->kind == DB_SUMMARY_FUNCTIONS, &reader));
	struct error *err = sum_rows(s, &reader, &used, &writer);

	row_writer_finish(&writer);
	block_begin(&s->sections);
	symtab_encode(&used, &s->sections);
	block_end(&s->sections, start);
	buf_put(&s->sections, rows.data, rows.len);
	vec_add(&s->tables.sections, { .offset = start, .size = s->sections.len - start });
	struct error *cut_short = db_segment_close_image(s->from, image, &reader);

	if (err)
		error_free(cut_short);
	return err ?: cut_short ?: check_size(s, 0);
}

/* The result depends only on the samples' sums, so a summary of a summary is the same again. */
static struct error *encode(const struct db_segment *from, enum db_summary kind, uint64_t limit,
			    const struct db_pacer *pacer, struct buf *out)
{
	scoped(summariser_release) struct summariser s = {
		.from = from, .kind = kind, .limit = limit, .pacer = pacer
	};

	copy_tables(&s);
	if (s.tables.images.len != from->tables.images.len)
		return error_corrupt("%s lists an image twice", from->name.text);
	for (uint32_t image = 0; image < s.tables.images.len; image++)
		TRY(add_section(&s, image));
	db_log_body_encode(&s.sections, &s.tables, out);
	return NULL;
}

static void write_summary(const struct db_segment *from, enum db_summary kind, uint64_t most,
			  struct db_quota *quota, const struct db_pacer *pacer)
{
	scoped(buf_release) struct buf body = { 0 };
	scoped(buf_release) struct buf file = { 0 };

	if (failed(encode(from, kind, most * LIKELY_PACKING, pacer, &body)))
		return;
	block_put(&file, &body, BLOCK_TEXT);
	if (file.len <= most)
		error_free(db_quota_create(quota, from->dir, db_summary_files[kind], &file));
}

bool db_summarise(int dir, struct db_quota *quota, const struct db_pacer *pacer)
{
	scoped(db_segment_release) struct db_segment epoch = { 0 };
	uint64_t size = tree_size(dir, ".");

	if (size < SMALLEST_EPOCH || failed(db_segment_open_epoch(dir, 0, &epoch)))
		return true;
	write_summary(&epoch, DB_SUMMARY_FUNCTIONS, size / LEAST_GAIN, quota, pacer);
	if (epoch.tables.slices.len > 1)
		write_summary(&epoch, DB_SUMMARY_SLICES, size / LEAST_GAIN, quota, pacer);
	return db_may_go_on(pacer);
}

struct error *db_summary_verify(const struct db_segment *epoch, uint64_t number,
				enum db_summary kind)
{
	scoped(db_segment_release) struct db_segment summary = { 0 };
	scoped(buf_release) struct buf expected = { 0 };
	scoped(buf_release) struct buf found = { 0 };

	if (faccessat(epoch->dir, db_summary_files[kind], F_OK, AT_SYMLINK_NOFOLLOW) != 0)
		return NULL;
	TRY(db_segment_open_summary(epoch->dir, number, kind, &summary));
	TRY(error_wrap(encode(&summary, kind, UINT64_MAX, NULL, &found), "%s/%s", epoch->name.text,
		       db_summary_files[kind]));
	TRY(encode(epoch, kind, UINT64_MAX, NULL, &expected));
	if (found.len != expected.len ||
	    memcmp(buf_text(&found), buf_text(&expected), found.len) != 0)
		return error_corrupt("%s/%s: it does not agree with the samples", epoch->name.text,
				     db_summary_files[kind]);
	return NULL;
}
