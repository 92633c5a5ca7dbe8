/* The forms of an annotation. */
#pragma once

#include "pp/annotate/sources.h"
#include "pp/format/spread.h"

/* Shows the hot regions of one function's source. */
void view_function_source(struct sources *sources, const struct function *function,
			  struct page *page);
/* Shows one function's instructions and, with the `source` setting, the source lines between
 * them. */
void view_function_assembly(struct sources *sources, const struct function *function,
			    struct page *page);

/* One source file of one build, whole. */
struct annotated_file {
	const struct function *function; /* the hottest function of its image and event */
	const struct source *source;
	struct spread count;
	struct page page;
};

struct annotated_files {
	struct annotated_file *at;
	size_t len, cap;
};

/* Annotates whole files, hottest first. */
void view_files(struct sources *sources, bool colour, struct annotated_files *out);
void annotated_files_release(struct annotated_files *files);
/* Writes the files that have a source below the output directory, and says what it wrote. */
MUST_USE struct error *write_source_tree(const struct listing *listing,
					 const struct annotated_files *files, struct page *page);
void view_json(struct sources *sources, struct buf *out);

/* The columns of a margin, and its cells, which are empty for no samples. */
void add_margin_columns(struct table *table, const struct listing *listing, bool is_inlined);
void put_margin(struct table *table, const struct listing *listing, uint32_t event,
		const struct spread *count);
/* The margin's cells and columns for calls, whose share is of all samples in the range. */
void put_calls(struct table *table, const struct listing *listing, uint32_t event,
	       struct count count);
void add_calls_columns(struct table *table);
double calls_percent(const struct listing *listing, uint32_t event, struct count count);
/* "1,234 samples, 56.78%" */
void put_total(struct buf *out, const struct listing *listing, uint32_t event,
	       const struct spread *count);
/* Appends an image's path, and also its id if the listing has another build at that path. */
void put_image(struct buf *out, const struct listing *listing, uint32_t number);
const char *function_name(const struct profile *profile, const struct function *function);
