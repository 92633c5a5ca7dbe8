/* opannotate's listings. The arrangement must have been built with `with_lines`. */
#pragma once

#include "libimage/protocol.h"
#include "pp/annotate/sources.h"
#include "pp/oprofile/arrangement.h"

struct op_annotation {
	struct op_arrangement *arrangement;
	const char *command_line;
	double threshold;
	struct texts included_files, excluded_files;
	struct annotate_settings lookup; /* where sources are */
	enum syntax syntax;
	bool with_source;

	/* Private. */
	VEC(struct op_shelf *) shelves;
};

MUST_USE struct error *annotation_of_source(struct op_annotation *annotation, struct buf *out);
MUST_USE struct error *annotation_of_code(struct op_annotation *annotation, struct buf *out);
void annotation_release(struct op_annotation *annotation);

/* Shared by the source and assembly listings. */

/* Appends the opening comment. `what` describes the listing. */
void annotation_put_banner(const struct op_annotation *annotation, const char *what,
			   struct buf *out);
/* Appends the margin, up to and including the colon. It is blank if `counts` is NULL. */
void annotation_put_margin(const struct op_arrangement *arrangement, const uint64_t *counts,
			   struct buf *out);
void annotation_put_counts(const struct op_arrangement *arrangement, const uint64_t *counts,
			   struct buf *out);
/* Appends the comment with a function's total, which follows the function's first line. */
void annotation_put_total(const struct op_arrangement *arrangement, const struct op_symbol *symbol,
			  struct buf *out);
/* Returns the source file of one of a symbol's lines. Problems go into the arrangement's notes. */
NOT_NULL const struct source *annotation_source(struct op_annotation *annotation,
						const struct op_symbol *symbol,
						struct op_line line);
/* Appends text with control characters escaped, except for tabs. */
void annotation_put_text(const char *text, size_t len, struct buf *out);
void annotation_put_line(const struct source *source, uint32_t number, struct buf *out);
