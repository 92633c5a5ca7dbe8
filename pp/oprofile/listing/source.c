/* Whole source files, with counts in the margin. */
#include <fnmatch.h>

#include "libbase/os/file.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/annotate/tree.h"
#include "pp/oprofile/listing/annotation.h"

#define FILE_BANNER "/* \n * Total samples for file : \""

struct sampled_file {
	uint32_t name;
	uint64_t *counts;
	double highest; /* its highest percentage in any column */
	VEC(const struct op_hit *) hits;
	VEC(const struct op_symbol *) functions; /* the functions that start in this file */
};

struct sampled_files {
	struct sampled_file *at;
	size_t len, cap;
	struct hash_index index;
};

static void files_release(struct sampled_files *files)
{
	vec_each(file, files) {
		free(file->counts);
		vec_release(&file->hits);
		vec_release(&file->functions);
	}
	set_release(files);
}

static struct sampled_file *file_named(const struct op_arrangement *arrangement,
				       struct sampled_files *files, uint32_t name)
{
	uint32_t at =
		set_find_or_add(files, &((struct sampled_file){ .name = name }), sizeof(name));

	if (!files->at[at].counts)
		files->at[at].counts = op_counts_new(arrangement);
	return &files->at[at];
}

static int hits_by_line(const void *left, const void *right)
{
	return COMPARE((*(const struct op_hit *const *)left)->line.number,
		       (*(const struct op_hit *const *)right)->line.number);
}

static int functions_by_line(const void *left, const void *right)
{
	const struct op_symbol *a = *(const struct op_symbol *const *)left;
	const struct op_symbol *b = *(const struct op_symbol *const *)right;

	return a->line.number != b->line.number ? COMPARE(a->line.number, b->line.number)
	       : a->start != b->start		? COMPARE(a->start, b->start)
						: COMPARE(a, b);
}

static int hottest_first(const void *left, const void *right, void *arrangement)
{
	const struct sampled_file *a = left;
	const struct sampled_file *b = right;
	int order = COMPARE(b->highest, a->highest);

	return order ? order : strcmp(op_text(arrangement, a->name), op_text(arrangement, b->name));
}

static void gather(struct op_arrangement *arrangement, struct sampled_files *out)
{
	vec_each(hit, &arrangement->hits) {
		if (!hit->line.file)
			continue;
		struct sampled_file *file = file_named(arrangement, out, hit->line.file);

		file->counts[hit->class] += hit->samples;
		vec_add(&file->hits, hit);
	}
	vec_each(symbol, &arrangement->symbols) {
		struct sampled_file *file =
			symbol->line.file ? file_named(arrangement, out, symbol->line.file) : NULL;

		if (file)
			vec_add(&file->functions, symbol);
	}
	vec_each(file, out) {
		for (size_t i = 0; i < arrangement->columns; i++)
			file->highest = MAX(file->highest,
					    op_percent(file->counts[i], arrangement->totals[i]));
		vec_sort(&file->hits, hits_by_line);
		vec_sort(&file->functions, functions_by_line);
	}
	if (out->len)
		qsort_r(out->at, out->len, sizeof(*out->at), hottest_first, arrangement);
}

/* Whether a glob matches the whole path or any of its components. */
static bool any_matches(const struct texts *globs, const char *path)
{
	scoped(free_pointer) char *names = estrdup(path);

	for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
		vec_each(glob, globs) {
			if (fnmatch(*glob, *name ? name : path, 0) == 0)
				return true;
		}
	}
	return false;
}

static bool is_wanted(const struct op_annotation *annotation, const struct sampled_file *file)
{
	const char *path = op_text(annotation->arrangement, file->name);

	return file->hits.len && file->highest >= annotation->threshold &&
	       !any_matches(&annotation->excluded_files, path) &&
	       (!annotation->included_files.len || any_matches(&annotation->included_files, path));
}

/* Sums the hits of a line, and advances `at` past them. Returns whether there were any. */
static bool take_line(const struct op_arrangement *arrangement, const struct sampled_file *file,
		      size_t *at, uint32_t number, uint64_t *counts)
{
	size_t first = *at;

	memset(counts, 0, arrangement->classes.len * sizeof(*counts));
	for (; *at < file->hits.len && file->hits.at[*at]->line.number == number; ++*at)
		counts[file->hits.at[*at]->class] += file->hits.at[*at]->samples;
	return *at > first;
}

static void put_totals(const struct op_arrangement *arrangement, const struct sampled_file *file,
		       size_t *at, uint32_t number, struct buf *out)
{
	scoped(free_pointer) uint64_t *sum = op_counts_new(arrangement);

	while (*at < file->functions.len && file->functions.at[*at]->line.number < number)
		++*at;
	size_t first = *at;

	while (*at < file->functions.len && file->functions.at[*at]->line.number == number)
		++*at;
	if (*at - first == 1)
		annotation_put_total(arrangement, file->functions.at[first], out);
	if (*at - first < 2)
		return;
	buf_puts(out, " /* ");
	for (; first < *at; first++) {
		escape_terminal(out, op_text(arrangement, file->functions.at[first]->name));
		buf_byte(out, ' ');
		annotation_put_counts(arrangement, file->functions.at[first]->counts, out);
		buf_puts(out, ", ");
		op_counts_add(arrangement, sum, file->functions.at[first]->counts);
	}
	buf_puts(out, "total: ");
	annotation_put_counts(arrangement, sum, out);
	buf_puts(out, " */");
}

static void put_file_banner(const struct op_arrangement *arrangement,
			    const struct sampled_file *file, struct buf *out)
{
	scoped(free_pointer) uint64_t *counts = op_counts_new(arrangement);

	buf_puts(out, FILE_BANNER);
	escape_terminal(out, op_text(arrangement, file->name));
	buf_puts(out, "\"\n * \n * ");
	annotation_put_counts(arrangement, file->counts, out);
	buf_puts(out, "\n */\n\n\n");
	if (take_line(arrangement, file, &(size_t){ 0 }, 0, counts)) {
		buf_puts(out, "<credited to line zero> ");
		annotation_put_margin(arrangement, counts, out);
		buf_byte(out, '\n');
	}
}

static void put_body(const struct op_arrangement *arrangement, const struct sampled_file *file,
		     const struct source *source, struct buf *out)
{
	scoped(free_pointer) uint64_t *counts = op_counts_new(arrangement);
	size_t hit = 0;
	size_t function = 0;

	for (size_t i = 0; !source->path && i < file->functions.len; i++) {
		annotation_put_total(arrangement, file->functions.at[i], out);
		buf_byte(out, '\n');
	}
	take_line(arrangement, file, &hit, 0, counts);
	for (uint32_t number = 1; number <= source_line_count(source); number++) {
		annotation_put_margin(
			arrangement,
			take_line(arrangement, file, &hit, number, counts) ? counts : NULL, out);
		annotation_put_line(source, number, out);
		put_totals(arrangement, file, &function, number, out);
		buf_byte(out, '\n');
	}
	while (source->path && hit < file->hits.len) {
		uint32_t number = file->hits.at[hit]->line.number;

		take_line(arrangement, file, &hit, number, counts);
		annotation_put_margin(arrangement, counts, out);
		buf_printf(out, "/* line %u, past the end of the file */\n", number);
	}
}

static void put_run_banner(const struct op_annotation *annotation, struct buf *out)
{
	scoped(buf_release) struct buf what = { 0 };

	buf_puts(&what, " * Source files, with their samples\n");
	if (annotation->threshold > 0)
		buf_printf(&what, " * Those with %g%% of the samples or more\n",
			   annotation->threshold);
	else
		buf_puts(&what, " * Of any share\n");
	annotation_put_banner(annotation, buf_text(&what), out);
}

/* The banners come last, so that the lines keep their numbers. */
static struct error *write_copy(const struct op_annotation *annotation,
				const struct sampled_file *file, const struct source *source)
{
	scoped(buf_release) struct buf text = { 0 };

	put_body(annotation->arrangement, file, source, &text);
	put_file_banner(annotation->arrangement, file, &text);
	put_run_banner(annotation, &text);
	return tree_write(annotation->lookup.output_dir,
			  op_text(annotation->arrangement, file->name), "\n" FILE_BANNER, &text);
}

struct error *annotation_of_source(struct op_annotation *annotation, struct buf *out)
{
	struct op_arrangement *arrangement = annotation->arrangement;
	scoped(files_release) struct sampled_files files = { 0 };

	gather(arrangement, &files);
	if (!files.len)
		return error_remedy(
			error_failed("the selected images have no line information"),
			"build with -g or install their debug files; --assembly needs none");
	if (!annotation->lookup.output_dir)
		put_run_banner(annotation, out);
	vec_each(file, &files) {
		if (!is_wanted(annotation, file))
			continue;
		const struct op_hit *hit = *file->hits.at;
		const struct source *source = annotation_source(
			annotation, &arrangement->symbols.at[hit->symbol], hit->line);

		if (!annotation->lookup.output_dir) {
			put_file_banner(arrangement, file, out);
			put_body(arrangement, file, source, out);
		} else if (source->path) {
			TRY(write_copy(annotation, file, source));
		}
	}
	return NULL;
}
