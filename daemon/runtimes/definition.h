/* A function as the walker defined it, with its name spelt as its language's own tools spell it. */
#pragma once

#include "events/record/language_stack.h"
#include "libbase/cursor.h"
#include "libbase/language.h"

struct function_facts {
	uint64_t source_key, function_key; /* hashes of its path and text; and of what names it */
	int64_t received_at;
	enum language language;
	uint32_t first_line; /* below DB_NO_LINE; 0 if it is unknown */
	const char *name, *path;
	size_t size; /* of the whole allocation */

	struct script_text text; /* for JavaScript */
	bool is_site;		 /* then it is no function, and `lines` holds its frames */

	/* For Python and Java. */
	unsigned minor_version;
	struct cursor lines;
	int32_t last_position; /* a caller stays at one place for long */
	uint32_t last_line;

	char bytes[];
};

/* Returns NULL if the bytes make no sense. Free the result with free(). */
struct function_facts *definition_parse(struct cursor bytes);
/* Returns the line for the position of a frame, or DB_NO_LINE. It takes the size of a table that
 * it searches from `budget`, and gives up if that is too little. */
uint32_t definition_line(struct function_facts *facts, int32_t position, size_t *budget);
