/* Which samples stand side by side, and the lines that say so. */
#pragma once

#include "pp/oprofile/counts.h"

uint32_t classes_place(struct op_arrangement *arrangement, enum op_side side,
		       const struct op_key *key);
/* Puts them in order, and finds the one way in which they differ. */
MUST_USE struct error *classes_settle(struct op_arrangement *arrangement);
/* Such as "tid:42". */
void classes_put_label(const struct op_arrangement *arrangement, size_t column, struct buf *out);
/* The processor, the events and the columns, each line after `lead`. */
void classes_put_preamble(const struct op_arrangement *arrangement, const char *lead,
			  struct buf *out);
/* Whether both count one event in one way. */
bool classes_share_event(const struct op_class *a, const struct op_class *b);
