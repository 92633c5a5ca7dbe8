#include "pp/oprofile/listing/annotation.h"

#include "libbase/text/escape.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/listing/layouts.h"

#define COUNT_WIDTH 14

/* The sources that were read for one session. */
struct op_shelf {
	struct listing listing;
	struct sources sources;
};

void annotation_put_banner(const struct op_annotation *annotation, const char *what,
			   struct buf *out)
{
	buf_puts(out, "/* \n * Command line: ");
	escape_terminal(out, annotation->command_line);
	buf_printf(out, "\n * \n * Interpretation of command line:\n%s * \n", what);
	classes_put_preamble(annotation->arrangement, " * ", out);
	buf_puts(out, " */\n");
}

void annotation_put_counts(const struct op_arrangement *arrangement, const uint64_t *counts,
			   struct buf *out)
{
	for (size_t i = 0; i < arrangement->columns; i++) {
		buf_printf(out, "%6" PRIu64 " ", counts[i]);
		put_percent(out, op_percent(counts[i], arrangement->totals[i]), false);
	}
}

void annotation_put_margin(const struct op_arrangement *arrangement, const uint64_t *counts,
			   struct buf *out)
{
	if (counts)
		annotation_put_counts(arrangement, counts, out);
	buf_printf(out, "%*s :",
		   (int)((counts ? 0 : COUNT_WIDTH * arrangement->columns) +
			 2 * (arrangement->columns - 1)),
		   "");
}

void annotation_put_total(const struct op_arrangement *arrangement, const struct op_symbol *symbol,
			  struct buf *out)
{
	buf_puts(out, " /* ");
	escape_terminal(out, op_text(arrangement, symbol->name));
	buf_puts(out, " total: ");
	annotation_put_counts(arrangement, symbol->counts, out);
	buf_puts(out, " */");
}

static struct sources *sources_of(struct op_annotation *annotation,
				  const struct op_session *session)
{
	const struct profile *profile = &session->profile;

	vec_each(shelf, &annotation->shelves) {
		if ((*shelf)->listing.profile == profile)
			return &(*shelf)->sources;
	}
	struct op_shelf *shelf = *vec_add(&annotation->shelves, ecalloc(1, sizeof(*shelf)));

	shelf->listing = (struct listing){ .profile = profile,
					   .symbolizer = session->symbolizer,
					   .settings = &annotation->lookup };
	shelf->sources.listing = &shelf->listing;
	return &shelf->sources;
}

const struct source *annotation_source(struct op_annotation *annotation,
				       const struct op_symbol *symbol, struct op_line line)
{
	struct profile *profile = &symbol->session->profile;
	/* Do not compare times for a session that OProfile wrote: an archive's binaries keep their
	 * times, but sources that were checked out later do not. */
	const struct function function = { .image = symbol->image_number,
					   .built = symbol->session->is_foreign ? 0
										: symbol->built };
	struct texts *notes = symbol->session->symbolizer->notes;
	size_t said = notes->len;
	const struct source *source = sources_get(sources_of(annotation, symbol->session),
						  &profile->lines.at[line.origin - 1], &function);

	while (notes->len > said) /* drop new notes, which name another command's options */
		free(notes->at[--notes->len]);
	if (source->caveat)
		texts_add_once(&annotation->arrangement->notes,
			       "%s: %s; --search-dirs and --base-dirs say where sources are",
			       op_text(annotation->arrangement, line.file), source->caveat);
	return source;
}

void annotation_put_text(const char *text, size_t len, struct buf *out)
{
	for (const char *end = text + len; text < end;) {
		const char *tab = memchr(text, '\t', (size_t)(end - text));

		escape_source(out, text, (size_t)((tab ? tab : end) - text));
		buf_puts(out, tab ? "\t" : "");
		text = tab ? tab + 1 : end;
	}
}

void annotation_put_line(const struct source *source, uint32_t number, struct buf *out)
{
	const char *text = (const char *)source->text.data + source->starts.at[number - 1];
	size_t len = source->starts.at[number] - source->starts.at[number - 1];

	while (len && (text[len - 1] == '\n' || text[len - 1] == '\r' || text[len - 1] == '\f'))
		len--;
	annotation_put_text(text, len, out);
}

void annotation_release(struct op_annotation *annotation)
{
	vec_each(shelf, &annotation->shelves) {
		sources_release(&(*shelf)->sources);
		free(*shelf);
	}
	vec_release(&annotation->shelves);
	texts_release(&annotation->included_files);
	texts_release(&annotation->excluded_files);
	texts_release(&annotation->lookup.source_dirs);
	texts_release(&annotation->lookup.source_maps);
}
