/* The addresses below /api/: the options that each allows, and how it is answered. */
#pragma once

#include "pp/serve/panes.h"
#include "utils/common/query_options.h"

struct route {
	const char *path;
	const char *options; /* as for request_add_word() */
	const char *type;    /* of the answer */
	pane_writer *write;  /* NULL for `everprof report` */
	bool takes_base;     /* options that start with "base." select a baseline */
};

/* What the server's own command line said, and every request starts from. */
struct served {
	const struct query_options *options;
	const struct annotate_settings *sources;
};

/* A request, as words of a command line: those for the selection, and those for its baseline. */
struct route_call {
	const struct route *route;
	struct texts words, base_words;
};

/* Returns NULL if there is none. */
const struct route *route_find(const char *path);
MUST_USE struct error *route_call_add(struct route_call *call, struct cursor name,
				      struct cursor value);
/* Only for a process that then ends, because it does not release what it uses. */
MUST_USE struct error *route_call_answer(const struct route_call *call, const struct served *served,
					 struct buf *out);
void route_call_release(struct route_call *call);
