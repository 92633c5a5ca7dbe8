/* Sorts samples into classes, which are the columns of a listing, and prints their headings. */
#pragma once

#include "pp/oprofile/counts.h"

uint32_t classes_find_or_add(struct op_arrangement *arrangement, enum op_side side,
			     const struct op_key *key);
/* Sorts the classes, and finds the one axis along which they differ. */
MUST_USE struct error *classes_settle(struct op_arrangement *arrangement);
/* Appends a column's label, such as "tid:42". */
void classes_put_label(const struct op_arrangement *arrangement, size_t column, struct buf *out);
/* Appends the lines that describe the processor, events and columns. Each starts with `lead`. */
void classes_put_preamble(const struct op_arrangement *arrangement, const char *lead,
			  struct buf *out);
/* Whether both classes have the same event, count and unit mask. */
bool classes_share_event(const struct op_class *a, const struct op_class *b);
