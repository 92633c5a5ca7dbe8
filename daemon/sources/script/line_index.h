/* Turns places in a script's text into lines. A place counts UTF-16 units, as V8's do. */
#pragma once

#include "daemon/proc/mapping.h"

/* All zeroes is an index that knows no line. */
struct line_index {
	VEC(uint32_t) starts;
	uint32_t length; /* of the text */
	uint32_t last;	 /* its last character */
	size_t charged;	 /* to the memory of all indexes */
};

/* Call it first. Returns false if the text is too large, or its user has had too much read lately.
 */
bool line_index_may_read(const struct mapped_file *source);
/* These two return false, and leave the index empty, if the text is gone, has not the length of the
 * source's text, or has too many lines. They may block. */
bool line_index_of_memory(const struct mapped_file *source, struct line_index *out);
bool line_index_of_file(const struct mapped_file *source, int fd, struct line_index *out);
bool line_index_equals(const struct line_index *a, const struct line_index *b);
/* Returns DB_NO_LINE if the line is not known. */
uint32_t line_index_find(const struct line_index *index, uint64_t place);
void line_index_release(struct line_index *index);
